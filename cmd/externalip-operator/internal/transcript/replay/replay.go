// Package replay serves a transcript to a provider in place of the cloud. Only tests use it.
package replay

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"externalip.dev/operator/cmd/externalip-operator/internal/transcript"
)

// Player answers each kind of call with the recorded replies in their order, and then repeats the last.
type Player struct {
	mu        sync.Mutex
	remaining map[string][]transcript.Exchange
	last      map[string]transcript.Exchange
	// requestIDs has pairs of a recorded id and the one that the provider has now chosen for the same write.
	requestIDs []string
}

// Handler reads a transcript, and puts account where the recorder has taken one out.
func Handler(file io.Reader, account string) (*Player, error) {
	text, err := io.ReadAll(file)
	player := &Player{remaining: map[string][]transcript.Exchange{}, last: map[string]transcript.Exchange{}}
	lines := json.NewDecoder(strings.NewReader(strings.ReplaceAll(string(text), transcript.Account, account)))
	for err == nil && lines.More() {
		var exchange transcript.Exchange
		err = lines.Decode(&exchange)
		player.remaining[kindOf(exchange)] = append(player.remaining[kindOf(exchange)], exchange)
	}
	return player, err
}

// kindOf tells calls apart wherever a cloud names them: in the path, in a header or in a form.
func kindOf(exchange transcript.Exchange) string {
	path, _, _ := strings.Cut(exchange.Path, "?")
	form, _ := url.ParseQuery(exchange.Request) // JSON is no form, and has no Action.
	return strings.Join([]string{exchange.Method, path, exchange.Action, form.Get("Action")}, " ")
}

func (p *Player) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	asked, err := transcript.ExchangeFor(request)
	p.mu.Lock()
	defer p.mu.Unlock()
	kind := kindOf(asked)
	if next := p.remaining[kind]; len(next) > 0 {
		p.last[kind], p.remaining[kind] = next[0], next[1:]
	}
	recorded, found := p.last[kind]
	switch {
	case !found:
		http.Error(w, "the transcript has no "+kind, http.StatusNotImplemented)
		return
	case err != nil || recorded.Status == 0:
		panic(http.ErrAbortHandler)
	}
	if then, err := url.Parse(recorded.Path); err == nil && then.Query().Has("requestId") {
		p.requestIDs = append(p.requestIDs, then.Query().Get("requestId"), request.URL.Query().Get("requestId"))
	}
	w.WriteHeader(recorded.Status)
	_, _ = strings.NewReplacer(p.requestIDs...).WriteString(w, recorded.Reply) // The caller may have gone.
}

// Unplayed lists the kinds of call that the provider has never made.
func (p *Player) Unplayed() (kinds []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for kind := range p.remaining {
		if _, played := p.last[kind]; !played {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
