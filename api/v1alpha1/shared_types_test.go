package v1alpha1

import (
	"encoding/json"
	"strconv"
	"testing"
)

func TestADurationStaysValidWhenItIsWrittenAgain(t *testing.T) {
	for stored, want := range map[string]string{
		"0s": "0s", "0.5ms": "1ms", "1.5ms": "1.5ms", "90m": "1h30m0s", "99999h99999h": "99999h0m0s",
	} {
		var d Duration
		if err := json.Unmarshal([]byte(strconv.Quote(stored)), &d); err != nil {
			t.Fatal(err)
		}
		if written, err := json.Marshal(d); err != nil || string(written) != strconv.Quote(want) {
			t.Errorf("%s is written as %s, and should be %s: %v", stored, written, want, err)
		}
	}
}
