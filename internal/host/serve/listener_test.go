package serve

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveWithLimit starts a server that has no timeouts, so that only the listener can make room.
func serveWithLimit(t *testing.T, handler http.Handler, limit int, answerPatience time.Duration) (address string) {
	opened, err := Listen("127.0.0.1:0")
	check(t, err)
	l := opened.(*listener)
	l.limit, l.answerPatience = limit, answerPatience
	server := &http.Server{Handler: handler}
	watchConnections(server)
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() { _ = server.Close() })
	return l.Addr().String()
}

func TestConnectionsThatStallMakeRoomAndOneThatIsBeingAnsweredStays(t *testing.T) {
	t.Parallel()
	for name, sent := range map[string]string{
		"before a request": "",
		"in the headers":   "GET / HTTP/1.1\r\nHo",
		"in the body":      "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\n{",
		"after an answer":  "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"in a download":    "GET /endless HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit = 4
			hasBegun, mayEnd := make(chan struct{}), make(chan struct{})
			mux := http.NewServeMux()
			mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
			mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) {
				close(hasBegun)
				<-mayEnd
			})
			mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
				for err := error(nil); err == nil; {
					_, err = w.Write(make([]byte, 1<<16))
				}
			})
			address := serveWithLimit(t, mux, limit, time.Second)
			get := func(path string) error {
				client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
				resp, err := client.Get("http://" + address + path)
				if err != nil {
					return err
				}
				return resp.Body.Close()
			}

			slow := make(chan error)
			go func() { slow <- get("/slow") }()
			<-hasBegun
			for range limit {
				connection, err := net.Dial("tcp", address)
				check(t, err)
				defer connection.Close()
				_, err = io.WriteString(connection, sent)
				check(t, err)
			}
			check(t, get("/"))
			close(mayEnd)
			check(t, <-slow)
		})
	}
}
