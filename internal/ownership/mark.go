package ownership

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
)

// Tencent Cloud allows a tag key 1,000 values, and may count those that are no longer in use. So the due time is
// split into a date and a time of day, and the time of day takes one of 720 values.
const (
	dateLayout = time.DateOnly
	timeLayout = "15:04:05Z07:00"
	dueStep    = 2 * time.Minute
	// trialDelay is the limit below which a delay only serves to try things out, and is kept to the second.
	trialDelay = time.Minute
)

// Mark is what an address's tags say about its later release.
type Mark struct {
	// Present means that the address has a mark, whether or not that can be read.
	Present bool
	// Due is zero if the tags cannot be read as a time.
	Due time.Time
	// LastInstance is the instance that a pool member was serving, or "".
	LastInstance string
}

// MarkOf reads the mark of an address.
func MarkOf(tags map[string]string) Mark {
	date, hasDate := tags[v1alpha1.TagReleaseDate]
	timeOfDay, hasTime := tags[v1alpha1.TagReleaseTime]
	if !hasDate && !hasTime {
		return Mark{}
	}
	mark := Mark{Present: true, LastInstance: tags[v1alpha1.TagLastInstance]}
	if due, err := time.Parse(dateLayout+" "+timeLayout, date+" "+timeOfDay); err == nil {
		mark.Due = due.UTC()
	}
	return mark
}

// AwaitsRelease reports whether an address has a mark that counts. The policy Retain overrules one.
func AwaitsRelease(tags map[string]string) bool {
	return MarkOf(tags).Present && Of(tags).Reclaim == v1alpha1.ReclaimDelete
}

// NewMark returns a mark that is due no sooner than delay after from.
func NewMark(from time.Time, delay time.Duration) Mark {
	step := dueStep
	if delay < trialDelay {
		step = time.Second
	}
	roundedUp := from.Add(delay).Add(step - time.Nanosecond).Truncate(step)
	return Mark{Present: true, Due: roundedUp.UTC()}
}

// IsDue reports whether the time of the release has come. It never does for a mark that cannot be read.
func (m Mark) IsDue(now time.Time) bool { return !m.Due.IsZero() && !now.Before(m.Due) }

// Tags returns the tags that make up the mark.
func (m Mark) Tags() map[string]string {
	tags := map[string]string{
		v1alpha1.TagReleaseDate: m.Due.Format(dateLayout),
		v1alpha1.TagReleaseTime: m.Due.Format(timeLayout),
	}
	if m.LastInstance != "" {
		tags[v1alpha1.TagLastInstance] = m.LastInstance
	}
	return tags
}

// MarkKeys returns the keys among tags that belong to a mark.
func MarkKeys(tags map[string]string) (keys []string) {
	for _, key := range [...]string{v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime, v1alpha1.TagLastInstance} {
		if _, exists := tags[key]; exists {
			keys = append(keys, key)
		}
	}
	return keys
}
