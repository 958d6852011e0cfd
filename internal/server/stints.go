package server

import (
	"encoding/base64"
	"errors"

	"kindling/api"
	"kindling/internal/service"
	"kindling/internal/store"
)

// inStints lets a caller have a handler's work done in several requests. See api.CursorHeader.
func inStints(handle handlerFunc) handlerFunc {
	return func(r *request) error {
		cursor := r.Header.Get(api.CursorHeader)
		if cursor == "" {
			return handle(r)
		}
		from, err := base64.RawURLEncoding.DecodeString(cursor)
		if cursor == api.FirstCursor {
			from, err = nil, nil
		}
		if err != nil || len(from) > maxCursor {
			return store.ErrCursor
		}
		ctx, stint, err := service.WithStint(r.Context(), string(from))
		if err != nil {
			return err
		}
		r.Request, r.stint = r.WithContext(ctx), stint
		err = handle(r)
		if errors.Is(err, service.ErrUnfinished) {
			return r.sendOK(struct{}{})
		}
		return err
	}
}

// nextStint returns the value of api.NextHeader, or "" if the work is done.
func (r *request) nextStint() string {
	if r.stint == nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(r.stint.Next))
}
