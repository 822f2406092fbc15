// Package gcplabels stores tags in Google Cloud's labels, which take only lower case, digits, _ and -.
//
// A user's tag is the label of the same name. The tag externalip.dev/KEY is the label externalip-dev_KEY. Its value is
// escaped, and what does not fit continues in externalip-dev_KEY_2 and so on.
package gcplabels

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	prefix = "externalip-dev_"
	// disowned keeps the description from counting once the last of our labels has been removed.
	disowned = prefix + "disowned"

	maxLength      = 63
	maxDescription = 2048

	// An underscore and a digit stand for the character at that place in punctuation, and _9 starts a byte in hex.
	punctuation = "./:@_"
	hexEscape   = "_9"
)

// The lengths are checked apart: with a count in them, these patterns would take 8 MB of memory.
var (
	keyPattern    = regexp.MustCompile(`^[\p{Ll}\p{Lo}][-_\p{Ll}\p{Lo}\p{N}]*$`)
	valuePattern  = regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\p{N}]*$`)
	escapePattern = regexp.MustCompile(`_(9[0-9a-f]{2}|[a-z0-4])`)
)

// Validate says why a user's tag cannot be a label.
func Validate(key, value string) error {
	const alphabet = "lower-case letters, digits, _ and -"
	switch {
	case isOurs(key):
		return nil // A pool may select by these.
	case strings.HasPrefix(key, prefix):
		return fmt.Errorf("tag %q: labels that start with %s record ownership, so choose another key", key, prefix)
	case !keyPattern.MatchString(key) || utf8.RuneCountInString(key) > maxLength:
		return fmt.Errorf("tag %q: a Google Cloud label's key starts with a letter and takes up to 63 %s",
			key, alphabet)
	case !valuePattern.MatchString(value) || utf8.RuneCountInString(value) > maxLength:
		return fmt.Errorf("tag %q: a Google Cloud label's value takes up to 63 %s, not %q", key, alphabet, value)
	}
	return nil
}

// Description returns the description of a new address. It stands in for the labels if the cloud drops those at
// creation. It can never be changed, so it lacks the reclaim policy, which could outlive a switch to Retain.
func Description(tags map[string]string) string {
	kept := maps.Clone(tags)
	delete(kept, v1alpha1.TagReclaim)
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(kept)), isOurs)
	for {
		text, _ := json.Marshal(description{kept}) // Strings cannot fail.
		if len(text) <= maxDescription || len(optional) == 0 {
			return string(text)
		}
		delete(kept, optional[0])
		optional = optional[1:]
	}
}

type description struct {
	Tags map[string]string `json:"externalip.dev/tags"`
}

func described(text string) map[string]string {
	var parsed description
	if json.Unmarshal([]byte(text), &parsed) != nil {
		return nil
	}
	return parsed.Tags
}

func isOurs(tagKey string) bool { return strings.HasPrefix(tagKey, v1alpha1.KeyPrefix) }

// Labels returns all the labels of an address that is to have these tags.
func Labels(tags map[string]string, description string) map[string]string {
	labels, owned := make(map[string]string, len(tags)), false
	for key, value := range tags {
		name, ours := strings.CutPrefix(key, v1alpha1.KeyPrefix)
		if !ours {
			labels[key] = value
			continue
		}
		owned = true
		for part, rest := 1, escape(value); part == 1 || rest != ""; part++ {
			size := min(len(rest), maxLength)
			labels[partKey(name, part)], rest = rest[:size], rest[size:]
		}
	}
	if !owned && len(described(description)) > 0 {
		labels[disowned] = ""
	}
	return labels
}

// Tags returns the tags of an address. Its description only counts while it has none of our labels.
func Tags(labels map[string]string, description string) map[string]string {
	tags, labelled := make(map[string]string, len(labels)), false
	for key, value := range labels {
		name, ours := strings.CutPrefix(key, prefix)
		labelled = labelled || ours
		switch {
		case !ours:
			tags[key] = value
		case key != disowned && !strings.Contains(name, "_"):
			for part := 2; labels[partKey(name, part)] != ""; part++ {
				value += labels[partKey(name, part)]
			}
			tags[v1alpha1.KeyPrefix+name] = unescape(value)
		}
	}
	if labelled {
		return tags
	}
	for key, value := range described(description) {
		if _, has := tags[key]; !has {
			tags[key] = value
		}
	}
	return tags
}

func partKey(name string, part int) string {
	if part == 1 {
		return prefix + name
	}
	return fmt.Sprintf("%s%s_%d", prefix, name, part)
}

func escape(value string) string {
	var escaped strings.Builder
	for _, b := range []byte(value) {
		switch at := strings.IndexByte(punctuation, b); {
		case b >= 'a' && b <= 'z', b >= '0' && b <= '9', b == '-':
			escaped.WriteByte(b)
		case b >= 'A' && b <= 'Z':
			escaped.Write([]byte{'_', b - 'A' + 'a'})
		case at >= 0:
			fmt.Fprintf(&escaped, "_%d", at)
		default:
			fmt.Fprintf(&escaped, "%s%02x", hexEscape, b)
		}
	}
	return escaped.String()
}

func unescape(value string) string {
	return escapePattern.ReplaceAllStringFunc(value, func(escaped string) string {
		if digits, isHex := strings.CutPrefix(escaped, hexEscape); isHex {
			decoded, _ := hex.DecodeString(digits) // The pattern has checked them.
			return string(decoded)
		}
		if escaped[1] >= 'a' {
			return strings.ToUpper(escaped[1:])
		}
		return string(punctuation[escaped[1]-'0'])
	})
}
