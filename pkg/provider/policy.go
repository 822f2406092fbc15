package provider

// PolicyRequest says what a role is for. Each provider's package has a function Policy that takes one, and returns the
// role as its cloud's tools read it.
type PolicyRequest struct {
	ClusterID, Region string
	// Firewalls adds what those need.
	Firewalls bool
	// ReadOnly leaves only what a plan needs.
	ReadOnly bool
}

// Permissions are what one feature needs, in a cloud's own terms.
type Permissions[T any] struct {
	// Plan is the part that a plan needs too.
	Plan, Operator []T
}

// Select returns what a request asks for.
func Select[T any](request PolicyRequest, addresses, firewalls Permissions[T]) (selected []T) {
	features := []Permissions[T]{addresses}
	if request.Firewalls {
		features = append(features, firewalls)
	}
	for _, feature := range features {
		selected = append(selected, feature.Plan...)
		if !request.ReadOnly {
			selected = append(selected, feature.Operator...)
		}
	}
	return selected
}
