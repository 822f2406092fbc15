package world

import (
	"cmp"
	"reflect"
	"slices"
	"testing"
	"time"

	"externalip.dev/operator/internal/timing"
)

func TestQuickKeepsTheOrderOfTheRealIntervals(t *testing.T) {
	quick, documented := reflect.ValueOf(Quick), reflect.ValueOf(timing.Default())
	fields := slices.DeleteFunc(reflect.VisibleFields(quick.Type()), func(field reflect.StructField) bool {
		// Overdue is about how fast the cloud answers, which Quick does not speed up.
		return field.Type != reflect.TypeFor[time.Duration]() || field.Name == "Overdue"
	})
	for n, a := range fields {
		for _, b := range fields[:n] {
			i, j := a.Index[0], b.Index[0]
			got := cmp.Compare(quick.Field(i).Int(), quick.Field(j).Int())
			want := cmp.Compare(documented.Field(i).Int(), documented.Field(j).Int())
			if got != want {
				t.Errorf("%s and %s are %v and %v, but the real ones are %v and %v", a.Name, b.Name,
					quick.Field(i), quick.Field(j), documented.Field(i), documented.Field(j))
			}
		}
	}
}
