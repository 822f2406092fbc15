package world

import (
	"cmp"
	"reflect"
	"testing"

	"externalip.dev/operator/internal/timing"
)

func TestQuickKeepsTheOrderOfTheRealIntervals(t *testing.T) {
	quick, documented := reflect.ValueOf(Quick), reflect.ValueOf(timing.Default())
	fields := reflect.VisibleFields(quick.Type())
	for i, a := range fields {
		for j, b := range fields[:i] {
			got := cmp.Compare(quick.Field(i).Int(), quick.Field(j).Int())
			want := cmp.Compare(documented.Field(i).Int(), documented.Field(j).Int())
			if got != want {
				t.Errorf("%s and %s are %v and %v, but the real ones are %v and %v", a.Name, b.Name,
					quick.Field(i), quick.Field(j), documented.Field(i), documented.Field(j))
			}
		}
	}
}
