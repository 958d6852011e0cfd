package api

// A route that reads every record or object can do so in several requests, which are called stints. The first has
// CursorHeader set to FirstCursor. While the answer is a 202, repeat the request with the answer's NextHeader as its
// CursorHeader. A request without the header is done at once, or fails if that takes too long.
const (
	CursorHeader = "Kindling-Cursor"
	NextHeader   = "Kindling-Next"
	FirstCursor  = "first"
)
