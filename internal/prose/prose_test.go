package prose

import (
	"strings"
	"testing"
)

func TestList(t *testing.T) {
	for items, want := range map[string]string{"": "", "a": "a", "a b": "a, b", "a b c d e": "a, b and 3 more"} {
		if got := List(strings.Fields(items), 2); got != want {
			t.Errorf("List(%q) is %q, and should be %q", items, got, want)
		}
	}
}
