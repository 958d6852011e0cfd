package lambda

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/awslabs/aws-lambda-go-api-proxy/core"
	"github.com/awslabs/aws-lambda-go-api-proxy/httpadapter"

	"kindling/internal/server"
	"kindling/internal/service"
)

// HTTPHandler is a Lambda handler for API Gateway's HTTP API.
type HTTPHandler func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error)

// Gateway serves routes behind API Gateway. This is the only file that uses the adapter, which is
// archived. Without an endpoint, pointers name the host that the request came to.
func Gateway(svc *service.Service, routes []server.Route, endpoint string) HTTPHandler {
	endpoint = strings.TrimRight(endpoint, "/")
	adapter := httpadapter.NewV2(server.New(svc, func(r *http.Request) server.Origin {
		request, _ := core.GetAPIGatewayV2ContextFromContext(r.Context())
		// The template cannot pass the API's own address without a circular reference.
		origin := server.Origin{RequestID: request.RequestID, Endpoint: cmp.Or(endpoint, "https://"+request.DomainName)}
		if request.Authorizer != nil && request.Authorizer.IAM != nil {
			origin.Identity = request.Authorizer.IAM.UserARN
		}
		return origin
	}, routes))
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		// The adapter logs a URL that it cannot parse, token and all.
		if _, err := url.Parse("https://" + event.RequestContext.DomainName + event.RawPath + "?" + event.RawQueryString); err != nil {
			event.RequestContext.DomainName, event.RawPath, event.RawQueryString, event.QueryStringParameters = "invalid", "/", "", nil
		}
		return adapter.ProxyWithContext(ctx, event)
	}
}
