package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"kindling/internal/identity"
	"kindling/internal/service"
	"kindling/internal/telemetry"
)

// eventTimeout ends a sweep before the next one begins, and in time to report what is overdue.
const eventTimeout = 50 * time.Second

// EventHandler is a Lambda handler for EventBridge.
type EventHandler func(context.Context, events.EventBridgeEvent) (any, error)

// purgeEvents handles the purge function's events. Any of them may come twice, late or out of order.
type purgeEvents struct {
	purger  *service.Purger
	latches *service.Latches
	bucket  string
}

// eventDetail has the fields of S3's event and of EC2's.
type eventDetail struct {
	Bucket   struct{ Name string }
	Object   struct{ Key string }
	Instance string `json:"instance-id"`
	State    string
}

// handle answers one event. After an error Lambda retries, and then hands the event to the failure queue.
func (p purgeEvents) handle(ctx context.Context, event events.EventBridgeEvent) (any, error) {
	if invocation, ok := lambdacontext.FromContext(ctx); ok {
		ctx = telemetry.With(ctx, slog.String("requestId", invocation.AwsRequestID))
	}
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	var detail eventDetail
	if len(event.Detail) > 0 {
		if err := json.Unmarshal(event.Detail, &detail); err != nil {
			return nil, errors.New("the event's detail is not what EventBridge sends: see the samples in events/")
		}
	}
	switch event.DetailType {
	case "Scheduled Event":
		return p.purger.Sweep(ctx)
	case "Object Created":
		return p.objectCreated(ctx, detail)
	case "EC2 Instance State-change Notification":
		return p.instanceChanged(ctx, detail)
	default:
		return nil, errors.New("the event's detail-type is none that purge handles: see the samples in events/")
	}
}

func (p purgeEvents) objectCreated(ctx context.Context, detail eventDetail) (any, error) {
	if detail.Bucket.Name != p.bucket {
		return nil, fmt.Errorf("the event is for another bucket than %s: check the rule's pattern", p.bucket)
	}
	deleted, err := p.purger.DeleteIfUnwanted(ctx, detail.Object.Key)
	return map[string]bool{"deleted": deleted}, err
}

// instanceChanged acts only on a termination, since a stopped instance can start again.
func (p purgeEvents) instanceChanged(ctx context.Context, detail eventDetail) (any, error) {
	if detail.State != "terminated" || !identity.IsInstanceID(detail.Instance) {
		return map[string]bool{"latched": false}, nil
	}
	latched, err := p.latches.InstanceTerminated(ctx, detail.Instance)
	return map[string]bool{"latched": latched}, err
}
