package serve

const ballastPieces, ballastPieceSize = 32, 1 << 20

// newBallast returns what makes the garbage collector wait for that much more garbage. The live heap is a few MB, so
// it would otherwise run after every few boots. The ballast is never touched, and so takes no memory. It is in pieces,
// because the runtime clears the whole of an allocation if any page of it has been used before.
func newBallast() [][]byte {
	pieces := make([][]byte, ballastPieces)
	for i := range pieces {
		pieces[i] = make([]byte, ballastPieceSize)
	}
	return pieces
}
