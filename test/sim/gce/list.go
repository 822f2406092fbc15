package gce

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// pageSize is below the documented 500, which is only an upper bound.
const pageSize = 100

var filterPattern = regexp.MustCompile(`^(\w+) (eq|ne) (.+)$`)

// fields are what a filter can test of an item. Every item has a name.
type fields map[string]string

type list[T any] struct {
	Items         []T    `json:"items,omitempty"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

// page returns the part of a list that a request asks for, in the order of the names.
func page[T any](r request, all []T, fieldsOf func(T) fields) (any, error) {
	matches, err := parseFilter(r.query("filter"))
	if err != nil {
		return nil, err
	}
	after := r.query("pageToken")
	all = slices.DeleteFunc(all, func(item T) bool {
		has := fieldsOf(item)
		return has["name"] <= after || !matches(has)
	})
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(fieldsOf(a)["name"], fieldsOf(b)["name"]) })
	if len(all) > pageSize {
		return list[T]{all[:pageSize], fieldsOf(all[pageSize-1])["name"]}, nil
	}
	return list[T]{Items: all}, nil
}

// parseFilter knows only the form with one regular expression, which must match the whole field.
func parseFilter(filter string) (func(fields) bool, error) {
	if filter == "" {
		return func(fields) bool { return true }, nil
	}
	if parts := filterPattern.FindStringSubmatch(filter); parts != nil {
		if pattern, err := regexp.Compile("^(?:" + strings.Trim(parts[3], `"`) + ")$"); err == nil {
			return func(has fields) bool { return pattern.MatchString(has[parts[1]]) == (parts[2] == "eq") }, nil
		}
	}
	return nil, invalid("filter", filter, "Invalid list filter expression.")
}
