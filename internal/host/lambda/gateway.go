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

// newGatewayHandler serves routes behind API Gateway. This is the only file that uses the adapter,
// which is archived.
//
// If the endpoint is empty, pointers name the host that the request came to. The template cannot pass
// the API's own address to its functions, because that would be a circular reference.
func newGatewayHandler(c service.Config, routes []server.Route, endpoint string) HTTPHandler {
	endpoint = strings.TrimRight(endpoint, "/")
	identify := func(r *http.Request) server.RequestInfo {
		gateway, _ := core.GetAPIGatewayV2ContextFromContext(r.Context())
		info := server.RequestInfo{ID: gateway.RequestID, Endpoint: cmp.Or(endpoint, "https://"+gateway.DomainName)}
		if gateway.Authorizer != nil && gateway.Authorizer.IAM != nil {
			info.Identity = gateway.Authorizer.IAM.UserARN
		}
		return info
	}
	handler := server.New(server.Config{Routes: routes, Identify: identify, Log: c.Log, Metrics: c.Metrics})
	adapter := httpadapter.NewV2(handler)
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		dropURLIfMalformed(&event)
		return adapter.ProxyWithContext(ctx, event)
	}
}

// dropURLIfMalformed keeps a URL that cannot be parsed from the adapter, which would log it with its
// token. The request then gets a 404.
func dropURLIfMalformed(event *events.APIGatewayV2HTTPRequest) {
	_, err := url.Parse("https://" + event.RequestContext.DomainName + event.RawPath + "?" + event.RawQueryString)
	if err != nil {
		event.RequestContext.DomainName = "invalid"
		event.RawPath = "/"
		event.RawQueryString = ""
		event.QueryStringParameters = nil
	}
}
