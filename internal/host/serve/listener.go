package serve

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// This file bounds the connections, in such a way that those which stall cannot keep the others out.

const (
	// maxConnections is how many are handled at once. More wait in the kernel's queue.
	maxConnections = 4096
	// requestPatience is how long a connection may owe a request before it loses its place to a new one.
	requestPatience = time.Second
	// answerPatience is the same for one write of an answer. It outlasts a few retransmissions.
	answerPatience = 10 * time.Second
	// roomPause is the time between two searches for a connection to close.
	roomPause = 20 * time.Millisecond
)

// Listen listens on a TCP address, and accepts no more connections than a Server can handle.
func Listen(address string) (net.Listener, error) {
	// Probes for dead peers cost four system calls a connection, and the server's own timeouts do the same job.
	config := net.ListenConfig{KeepAlive: -1, Control: limitUnsent}
	config.SetMultipathTCP(false) // its sockets do not pass that limit on
	inner, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	return &listener{
		Listener: inner, limit: maxConnections, answerPatience: answerPatience, open: map[*connection]struct{}{},
	}, nil
}

type listener struct {
	net.Listener
	limit          int
	answerPatience time.Duration
	isClosed       atomic.Bool

	mu   sync.Mutex
	open map[*connection]struct{}
}

// Accept makes room only once a caller needs it.
func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: inner, listener: l}
	for !l.admit(c) {
		if l.isClosed.Load() {
			_ = inner.Close()
			return nil, net.ErrClosed
		}
		if stalled := l.longestStalled(); stalled != nil {
			_ = stalled.Close()
		} else {
			time.Sleep(roomPause)
		}
	}
	return c, nil
}

func (l *listener) Close() error {
	l.isClosed.Store(true)
	return l.Listener.Close()
}

func (l *listener) admit(c *connection) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) >= l.limit {
		return false
	}
	c.awaitRequest()
	l.open[c] = struct{}{}
	return true
}

// longestStalled returns nil if none has used up its patience. It prefers one that owes a request to one that is slow
// to take its answer, since a download that is cut short ends an Ignition boot.
func (l *listener) longestStalled() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	owing := l.longestWaiting(requestPatience, func(c *connection) int64 { return c.receivingSince.Load() })
	if owing != nil {
		return owing
	}
	return l.longestWaiting(l.answerPatience, func(c *connection) int64 { return c.sendingSince.Load() })
}

func (l *listener) longestWaiting(patience time.Duration, since func(*connection) int64) (longest *connection) {
	earliest := monotonicNow() - int64(patience)
	for c := range l.open {
		if began := since(c); began != 0 && began < earliest {
			longest, earliest = c, began
		}
	}
	return longest
}

var processStart = time.Now()

// monotonicNow is never zero.
func monotonicNow() int64 { return int64(time.Since(processStart)) + 1 }

// connection knows since when it has been waiting for its peer. Each time is zero while it is not.
type connection struct {
	net.Conn
	listener       *listener
	receivingSince atomic.Int64 // until a request has arrived whole, however many bytes trickle in
	sendingSince   atomic.Int64 // during one write
}

func (c *connection) awaitRequest() { c.receivingSince.Store(monotonicNow()) }

func (c *connection) Write(data []byte) (int, error) {
	c.sendingSince.Store(monotonicNow())
	defer c.sendingSince.Store(0)
	return c.Conn.Write(data)
}

func (c *connection) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// ownConnection returns nil for a connection that Listen did not accept.
func ownConnection(c net.Conn) *connection {
	if secured, isTLS := c.(*tls.Conn); isTLS {
		c = secured.NetConn()
	}
	own, _ := c.(*connection)
	return own
}

type connectionKey struct{}

// watchConnections has the server tell each connection when its request has arrived, and when the next is due.
func watchConnections(s *http.Server) {
	s.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, ownConnection(c))
	}
	s.ConnState = func(c net.Conn, state http.ConnState) {
		if own := ownConnection(c); own != nil && state == http.StateIdle {
			own.awaitRequest()
		}
	}
	handler := s.Handler
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own, _ := r.Context().Value(connectionKey{}).(*connection)
		if own != nil && r.ContentLength == 0 {
			own.receivingSince.Store(0)
		} else if own != nil {
			watched := *r
			watched.Body = watchedBody{r.Body, own}
			r = &watched
		}
		handler.ServeHTTP(w, r)
	})
}

type watchedBody struct {
	io.ReadCloser
	connection *connection
}

func (b watchedBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	if err == io.EOF {
		b.connection.receivingSince.Store(0)
	}
	return n, err
}
