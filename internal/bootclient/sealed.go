package bootclient

import (
	"context"
	"errors"
	"fmt"

	"kindling/api"
)

// maxSealedPieces ends a read that would never finish. The most that can be sealed takes nine pieces.
const maxSealedPieces = 16

// ErrNotReleased is what ReadSealed wraps if the service accepts the check-in and gives no sealed config.
var ErrNotReleased = errors.New("the sealed config was not released")

// ReadSealed checks in once for each piece of the sealed config, and returns the whole of it. The
// release lasts until ConfirmFiles.
func (m *Machine) ReadSealed(ctx context.Context) ([]byte, error) {
	var whole []byte
	digest := ""
	for range maxSealedPieces {
		piece, err := m.readSealedPiece(ctx, len(whole))
		if err != nil {
			return nil, err
		}
		if len(whole) > 0 && piece.Digest != digest {
			whole = nil // The pieces do not belong together, so begin again.
			continue
		}
		digest = piece.Digest
		whole = append(whole, piece.Contents...)
		if piece.Next == 0 {
			return whole, nil
		}
	}
	return nil, fmt.Errorf("the sealed config did not end after %d pieces: try again", maxSealedPieces)
}

func (m *Machine) readSealedPiece(ctx context.Context, from int) (*api.SealedPiece, error) {
	answer, err := m.sendCheckin(ctx, &from)
	switch {
	case err != nil:
		return nil, err
	case answer.Sealed != nil:
		return answer.Sealed, nil
	case answer.FileReason != "":
		return nil, fmt.Errorf("%w: %s", ErrNotReleased, answer.FileReason)
	case answer.FileState != "":
		return nil, fmt.Errorf("%w: it is %s, and %s is %s",
			ErrNotReleased, answer.FileState, answer.Name, answer.State)
	default:
		return nil, fmt.Errorf("%w: %s has none", ErrNotReleased, answer.Name)
	}
}
