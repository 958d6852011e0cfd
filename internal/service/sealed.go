package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"kindling/internal/fleet"
	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

// maxSealedPiece keeps an answer, in base64 and inside Lambda's JSON, well under Lambda's 6 MB.
const maxSealedPiece = 2 << 20

// revisionMargin allows for a request's length and for the functions' clocks. A revision that is newer than a machine
// by more is not the one that it fetched, but has the same number in a fleet that was restored with no audit trail.
const revisionMargin = time.Minute

var errSealedFrom = refusal.New(refusal.InvalidRequest, "sealedFrom is 0, or the next of the piece before")

// SealedPiece is a part of a machine's sealed config.
type SealedPiece struct {
	Contents []byte
	From     int    // where it begins
	Next     int    // where the next piece begins; zero in the last
	Digest   string // the SHA-256 of all the pieces together
}

// sealedConfigs hands over sealed configs. None is stored for a machine: each is made again from its fleet's revision.
type sealedConfigs struct {
	fleets   *fleetRecords
	machines *machineRecords
	bundles  *bundles
	clock    clock
}

// release answers a machine whose stored record says that its files are released.
func (s *sealedConfigs) release(ctx context.Context, m *machine.Machine, key token.Key, from int) (CheckedIn, error) {
	if !m.Sealed {
		return CheckedIn{Machine: m}, nil
	}
	f, err := s.fleets.Find(ctx, m.Origin.Fleet)
	if err != nil {
		return CheckedIn{}, err
	}
	//mutant:sealed-from-own-fleet
	if f == nil || f.ID != m.Origin.FleetID || f.State() == fleet.Revoked {
		return s.withhold(ctx, m, "an operator revoked or deleted the fleet")
	}
	//mutant:sealed-from-own-revision
	revision := f.WantedRevision(m.Origin.Revision)
	if revision == nil || revision.CreatedAt.After(m.CreatedAt.Add(revisionMargin)) {
		return s.withhold(ctx, m, "the fleet no longer has the revision that this machine fetched: replace the machine")
	}
	loaded, err := s.fleets.loadRevision(ctx, f, revision)
	if err != nil {
		return CheckedIn{}, err
	}
	whole, err := s.bundles.sealedPart(m, key, loaded.config, loaded.options)
	if err != nil {
		loaded.release()
		return CheckedIn{}, err
	}
	piece := cutPiece(whole, from)
	// The piece is in use until it has been sent, which ends the request.
	loaded.shrinkTo(len(piece.Contents))
	context.AfterFunc(ctx, loaded.release)
	return CheckedIn{Machine: m, Sealed: piece}, nil
}

func (s *sealedConfigs) withhold(ctx context.Context, m *machine.Machine, reason string) (CheckedIn, error) {
	slot, err := s.machines.change(ctx, m.Name, m.ID, func(m *machine.Machine) error {
		m.WithholdSealedConfig(s.clock.now(), reason)
		return nil
	})
	if err != nil {
		return CheckedIn{}, err
	}
	return CheckedIn{Machine: slot.Record}, nil
}

// cutPiece gives an empty last piece for a start past the end. That can be asked for if an upgrade has made the
// whole shorter, and the new digest then has the agent begin again.
func cutPiece(whole []byte, from int) *SealedPiece {
	sum := sha256.Sum256(whole)
	start := min(from, len(whole))
	end := min(start+maxSealedPiece, len(whole))
	contents := bytes.Clone(whole[start:end]) // so that a slow machine does not keep the whole in memory
	piece := &SealedPiece{Contents: contents, From: start, Digest: hex.EncodeToString(sum[:])}
	if end < len(whole) {
		piece.Next = end
	}
	return piece
}
