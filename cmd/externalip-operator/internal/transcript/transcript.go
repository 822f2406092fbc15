// Package transcript records a provider's requests and the cloud's replies, one JSON object a line, in a form that is
// safe to attach to a bug report.
package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// Exchange is one request and its reply. It has no header but Action, so no credential or signature gets in.
type Exchange struct {
	Method string `json:"method"`
	// Path has the query too.
	Path string `json:"path"`
	// Action is set where the cloud names the call in a header.
	Action  string `json:"action,omitempty"`
	Request string `json:"request,omitempty"`
	// Status is zero if no reply came.
	Status int    `json:"status"`
	Reply  string `json:"reply,omitempty"`
}

// Account stands for the account's number or the project's id.
const Account = "redacted-account"

// secrets match what may identify an account or quote a credential. The first group is kept.
var secrets = []*regexp.Regexp{
	regexp.MustCompile(`(?i)(<(?:\w*OwnerId|requesterId|userId|Account|Arn|accountId)>)[^<]*`),
	regexp.MustCompile(`(?i)("(?:AccountId|UserId|PrincipalId|Arn|AppId|\w*Uin|user)":\s*")[^"]*`),
	regexp.MustCompile(`(Encoded authorization failure message: )[-\w]+`),
	regexp.MustCompile(`(arn:[-a-z]+:(?:iam|sts)::)[^\s<"]+`),
	regexp.MustCompile(`(arn:[-a-z]+:[-a-z0-9]+:[-a-z0-9]*:)\d+`),
	regexp.MustCompile(`(?i)((?:uin|uid)[/:])\d+`),
	regexp.MustCompile(`(\b(?:projects?|project_number)(?:[/ :=]|\\u003d))\d+`),
	regexp.MustCompile(`("(?:containerInfo|consumer)":\s*")[^"]*`),
	regexp.MustCompile(`()\b(?:AKIA|ASIA|AKID)\w+`),
	regexp.MustCompile(`()[-\w.+]+@[-\w.]+\.[a-z]{2,}`),
}

// Recorder records nothing until it is started.
type Recorder struct {
	mu      sync.Mutex
	out     *json.Encoder
	account string
	err     error
}

// Start begins the transcript. account may be empty.
func (r *Recorder) Start(out io.Writer, account string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = json.NewEncoder(out)
	r.out.SetEscapeHTML(false)
	r.account = account
}

// Err says why the transcript is incomplete.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Wrap returns a transport that records.
func (r *Recorder) Wrap(next http.RoundTripper) http.RoundTripper { return transport{r, next} }

type transport struct {
	recorder *Recorder
	next     http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	exchange, err := ExchangeFor(request)
	if err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		exchange.Status = response.StatusCode
		exchange.Reply, err = copyBody(&response.Body)
	}
	t.recorder.record(exchange)
	if err != nil {
		return nil, err
	}
	return response, nil
}

// ExchangeFor returns the request's half, and leaves its body ready to be read.
func ExchangeFor(request *http.Request) (exchange Exchange, err error) {
	exchange = Exchange{Method: request.Method, Path: request.URL.RequestURI()}
	for name, values := range request.Header { // Tencent Cloud's SDK does not spell it in the canonical way.
		if strings.EqualFold(name, "X-TC-Action") {
			exchange.Action = values[0]
		}
	}
	exchange.Request, err = copyBody(&request.Body)
	return exchange, err
}

func copyBody(body *io.ReadCloser) (string, error) {
	if *body == nil || *body == http.NoBody {
		return "", nil
	}
	text, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(text))
	return string(text), err
}

func (r *Recorder) record(exchange Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out == nil || r.err != nil {
		return
	}
	for _, text := range []*string{&exchange.Path, &exchange.Request, &exchange.Reply} {
		if r.account != "" {
			*text = strings.ReplaceAll(*text, r.account, Account)
		}
		for _, secret := range secrets {
			*text = secret.ReplaceAllString(*text, "${1}"+Account)
		}
	}
	r.err = r.out.Encode(exchange)
}
