package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kindling/internal/machine"
	"kindling/internal/service"
	"kindling/internal/store"
)

// minExpiryDays is the soonest that a lifecycle rule may expire a bundle: after the longest that one is needed.
const minExpiryDays = int((machine.MaxTTL+machine.MaxWindow)/(24*time.Hour)) + 1

func (e *examination) checkVersioning(ctx context.Context) (Finding, error) {
	versioned, err := e.bucket.Versioned(ctx)
	if err != nil {
		return Finding{}, err
	}
	if !versioned {
		return passed("off"), nil
	}
	return warning("the bucket keeps versions: a purge deletes them all, but not replicas, backups or locked objects",
		"keep replication, backup and Object Lock away from machines/ and fleets/, or use an unversioned bucket"), nil
}

// checkLifecycle wants a rule that deletes every bundle in the end, and none that deletes an object too soon.
func (e *examination) checkLifecycle(ctx context.Context) (Finding, error) {
	rules, err := e.bucket.Expiries(ctx)
	if err != nil {
		return Finding{}, err
	}
	versioned, err := e.bucket.Versioned(ctx)
	if err != nil {
		return Finding{}, err
	}
	fix := fmt.Sprintf("give the bucket one rule for the prefix machines/ that expires objects after %d days "+
		"and noncurrent versions after 1", minExpiryDays)
	var expiresCurrent, expiresNoncurrent bool
	for _, rule := range rules {
		if prefix, harmful := expiresTooSoon(rule); harmful {
			detail := fmt.Sprintf("a rule expires or archives objects under %s after %d days, while they may be needed",
				prefix, rule.Days)
			return failed(detail, "narrow that rule, and "+fix), nil
		}
		coversEveryBundle := strings.HasPrefix(machine.BundlePrefix, rule.Prefix) && !rule.Partial
		if coversEveryBundle {
			expiresCurrent = expiresCurrent || rule.Days > 0
			expiresNoncurrent = expiresNoncurrent || rule.Noncurrent
		}
	}
	if !expiresCurrent || versioned && !expiresNoncurrent {
		return failed("no rule is the last resort for a bundle that every purge missed", fix), nil
	}
	return passed("machines/ has its last-resort rule"), nil
}

// expiresTooSoon returns the prefix under which a rule removes objects that may be needed. A fleet's
// revision is needed for as long as the fleet, so no rule may expire one.
func expiresTooSoon(rule store.Expiry) (prefix string, harmful bool) {
	if rule.Days <= 0 {
		return "", false
	}
	for _, prefix := range service.ObjectPrefixes {
		overlaps := strings.HasPrefix(prefix, rule.Prefix) || strings.HasPrefix(rule.Prefix, prefix)
		isLateEnough := prefix == machine.BundlePrefix && rule.Days >= minExpiryDays
		if overlaps && !isLateEnough {
			return prefix, true
		}
	}
	return "", false
}
