package main

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// pairs is a flag of key=value fields in CSV. pflag's own reads quotes differently by the number of = signs, so
// no way of writing a tag would be safe for every value.
type pairs map[string]string

func (p *pairs) Set(text string) error {
	if text == "" {
		return nil
	}
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		return err
	}
	if *p == nil {
		*p = pairs{}
	}
	for _, field := range fields {
		key, value, ok := strings.Cut(field, "=")
		if !ok {
			return fmt.Errorf("%q is not key=value", field)
		}
		(*p)[key] = value
	}
	return nil
}

func (p *pairs) String() string {
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(*p)) {
		fields = append(fields, key+"="+(*p)[key])
	}
	return strings.Join(fields, ",")
}

func (*pairs) Type() string { return "key=value,..." }
