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

	"kindling/internal/machine"
	"kindling/internal/service"
	"kindling/internal/telemetry"
)

// sweepBudget ends a sweep before the next one begins, and in time to report what is overdue.
const sweepBudget = 50 * time.Second

// TriggerHandler is a Lambda handler for EventBridge.
type TriggerHandler func(context.Context, events.EventBridgeEvent) (any, error)

// Triggers handles the purge function's events. Any of them may come twice, late or out of order.
// An error makes Lambda retry and then hands the event to the failure queue.
func (e Env) Triggers(svc *service.Service) TriggerHandler {
	bucket := e.must("KINDLING_BUCKET")
	return func(ctx context.Context, event events.EventBridgeEvent) (any, error) {
		if invocation, ok := lambdacontext.FromContext(ctx); ok {
			ctx = telemetry.With(ctx, slog.String("requestId", invocation.AwsRequestID))
		}
		ctx, cancel := context.WithTimeout(ctx, sweepBudget)
		defer cancel()
		var detail struct {
			Bucket   struct{ Name string }
			Object   struct{ Key string }
			Instance string `json:"instance-id"`
			State    string
		}
		if len(event.Detail) > 0 && json.Unmarshal(event.Detail, &detail) != nil {
			return nil, errors.New("the event's detail is not what EventBridge sends: see the samples in events/")
		}
		switch event.DetailType {
		case "Scheduled Event":
			return svc.Sweep(ctx)
		case "Object Created":
			if detail.Bucket.Name != bucket {
				return nil, fmt.Errorf("the event is for another bucket than %s: check the rule's pattern", bucket)
			}
			deleted, err := svc.ObjectCreated(ctx, detail.Object.Key)
			return map[string]bool{"deleted": deleted}, err
		case "EC2 Instance State-change Notification":
			if detail.State != "terminated" || !machine.IsInstanceID(detail.Instance) { // a stopped instance is not gone
				return map[string]bool{"latched": false}, nil
			}
			latched, err := svc.InstanceTerminated(ctx, detail.Instance)
			return map[string]bool{"latched": latched}, err
		default:
			return nil, errors.New("the event's detail-type is none that purge handles: see the samples in events/")
		}
	}
}
