package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
)

func TestPlanNamesAMistakeBeforeItReadsAnything(t *testing.T) {
	for argument, message := range map[string]string{
		"sip.yaml":             "put -f before each file",
		"--delete":             "--delete needs -f",
		"--filename=":          "--filename is empty",
		"--filename=none.yaml": `"none.yaml" does not exist`,
		"--output=yaml":        "--output must be text or json",
		"--orphan-policy=x":    "--orphan-policy must be",
	} {
		output, err := execute(t, "plan", "--provider=aws", argument)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)))
		NewWithT(t).Expect(output).To(BeEmpty())
	}
}

func TestOnlyAPlansReadsReachTheAPIServer(t *testing.T) {
	g := NewWithT(t)
	arrived := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived <- r.Method }))
	defer server.Close()
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL, nil)
		g.Expect(err).NotTo(HaveOccurred())
		if reply, err := (onlyGets{server.Client().Transport}).RoundTrip(request); err == nil {
			g.Expect(reply.Body.Close()).To(Succeed())
		}
	}
	g.Expect(arrived).To(Receive(Equal("GET")))
	g.Expect(arrived).To(BeEmpty())
}
