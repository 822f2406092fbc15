package plan

import "strings"

// sameTime is the part of a delay by which two simulations of the same wait may differ.
const sameTime = 2.0 / precision

// splitByCause separates the actions that the files cause from those that a plan without the files has too. One that
// the files bring forward is theirs.
func splitByCause(actions, without []*Action) (caused, regardless []*Action) {
	unmatched := map[actionKey][]*Action{}
	for _, action := range without {
		unmatched[keyOf(action)] = append(unmatched[keyOf(action)], action)
	}
	for _, action := range actions {
		key := keyOf(action)
		same := unmatched[key]
		if len(same) == 0 || float64(action.AfterSeconds) < float64(same[0].AfterSeconds)*(1-sameTime) {
			caused = append(caused, action)
			continue
		}
		regardless, unmatched[key] = append(regardless, action), same[1:]
	}
	return caused, regardless
}

// actionKey is what two simulations have in common when they take the same action.
type actionKey struct {
	verb                                      Verb
	address, fromNode, node, firewall, detail string
}

func keyOf(action *Action) actionKey {
	key := actionKey{action.Verb, action.AddressID, action.FromNode, action.Node, action.Firewall, action.Detail}
	if action.AddressID == "" || strings.HasPrefix(action.IP, newAddressPrefix) {
		key.address = action.ExternalIP // New addresses are numbered in the order of their allocation.
	}
	if action.Verb == Tag {
		key.detail = action.tagKeys // A mark has the time in its values.
	}
	return key
}
