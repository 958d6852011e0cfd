package doctor

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"kindling/internal/naming"
)

const (
	// maxIssuersAtOnce bounds the calls that one run of the checks makes to issuers at a time.
	maxIssuersAtOnce = 8
	// issuersTimeout is for all of them together. It ends before the request does, so that issuers
	// which hang cannot keep the other findings from the operator.
	issuersTimeout = 15 * time.Second
)

// checkTrusts loads the keys of every trust, as the next check-in under it would.
func (e *examination) checkTrusts(ctx context.Context) (Finding, error) {
	trusts, err := e.service.Trusts.All(ctx)
	if err != nil {
		return Finding{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, issuersTimeout)
	defer cancel()
	errs := make([]error, len(trusts))
	var group errgroup.Group
	group.SetLimit(maxIssuersAtOnce)
	for i, trust := range trusts {
		group.Go(func() error {
			_, errs[i] = e.service.Trusts.CheckKeys(ctx, trust)
			return nil
		})
	}
	_ = group.Wait()

	var withoutKeys []string
	var firstCause string
	for i, err := range errs {
		if err == nil {
			continue
		}
		if firstCause == "" {
			firstCause = fmt.Sprintf("for %s, %v", trusts[i].Name, err)
		}
		withoutKeys = append(withoutKeys, trusts[i].Name)
	}
	if len(withoutKeys) > 0 {
		return failed("the keys of "+naming.Summarize(withoutKeys)+" cannot be loaded: "+firstCause,
			"check the issuer's URL in `kindling trust show`, and that the service can reach it; "+
				"or pin its keys with `jwks`"), nil
	}
	return passed("%d stored, and each has its keys", len(trusts)), nil
}
