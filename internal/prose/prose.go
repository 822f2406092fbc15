// Package prose words the parts that many messages share.
package prose

import (
	"fmt"
	"strings"
)

// List joins the first items and counts the rest, as in "a, b and 3 more".
func List(items []string, shown int) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
