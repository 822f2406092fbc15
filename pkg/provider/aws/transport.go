package aws

import (
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// plainBodies hides the WriteTo method of the SDK's request bodies. The SDK closes a body when the reply begins,
// and WriteTo then fails. If net/http has yet to make its last check of the body, it takes that for a failed write
// and drops the connection under the reply. The SDK's remedy is a retry, which we cannot allow.
type plainBodies struct{ ec2.HTTPClient }

func (c plainBodies) Do(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return c.HTTPClient.Do(request)
}

// roundTripper is both an HTTP client as the SDK knows it and a transport.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) Do(request *http.Request) (*http.Response, error)        { return f(request) }
func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func wrapped(client ec2.HTTPClient, wrap func(http.RoundTripper) http.RoundTripper) ec2.HTTPClient {
	if wrap == nil {
		return client
	}
	return roundTripper(wrap(roundTripper(client.Do)).RoundTrip)
}
