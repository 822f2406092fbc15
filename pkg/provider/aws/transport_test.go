package aws

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/provider"
)

// lateConn sends a request's last bytes and then stalls, as a goroutine does on a busy machine.
type lateConn struct {
	net.Conn
	resume <-chan struct{}
}

func (c lateConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if bytes.Contains(data, []byte("&Version=")) {
		<-c.resume
	}
	return n, err
}

func TestAReplyThatOutrunsItsRequestKeepsTheConnection(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		fmt.Fprint(w, "<DescribeAddressesResponse/>")
	}))
	defer server.Close()
	resume, sent := make(chan struct{}), make(chan error, 1)
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return lateConn{conn, resume}, err
	}
	tested := newCloud(aws.Config{
		Region: "eu-west-1",
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
		HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}},
	}, provider.Config{Endpoint: server.URL})

	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { sent <- info.Err },
	})
	_, err := tested.Get(ctx, slices.Repeat([]string{"eipalloc-0123456789abcdef0"}, provider.BatchSize))
	close(resume)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(<-sent).To(Succeed(), "net/http drops the connection of a request that it could not write")
}
