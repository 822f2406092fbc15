package gcp

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"externalip.dev/operator/pkg/provider"
)

// write is a kind of call that starts an operation.
type write struct {
	// code stands for it in request ids, and so must never change.
	code   byte
	action string
	// operation is empty unless the call concerns an address.
	operation provider.Operation
}

var (
	reserve         = write{'0', "addresses.insert", provider.OpAllocate}
	release         = write{'1', "addresses.delete", provider.OpRelease}
	label           = write{'2', "addresses.setLabels", provider.OpTag}
	bind            = write{'3', "instances.addAccessConfig", provider.OpAssociate}
	unbind          = write{'4', "instances.deleteAccessConfig", provider.OpDisassociate}
	addEphemeral    = write{'5', "instances.addAccessConfig", ""}
	removeEphemeral = write{'6', "instances.deleteAccessConfig", ""}

	createRule = write{'7', "firewalls.insert", provider.OpEditGroup}
	updateRule = write{'8', "firewalls.patch", provider.OpEditGroup}
	deleteRule = write{'9', "firewalls.delete", provider.OpEditGroup}

	writes = []write{
		reserve, release, label, bind, unbind, addEphemeral, removeEphemeral, createRule, updateRule, deleteRule,
	}
)

// A request id is a UUID, which the cloud keeps with the operation. Ours are e7a1WNNN-NNNN-4NNA-8AAA-AAAAAAAAAAAA,
// where W is the write, N comes from a seed and A is the number of the address. So a new leader can tell from the
// running operations alone what each is doing to which address.
var requestIDPattern = regexp.MustCompile(`^e7a1(.)...-....-4..(.)-8(...)-(.{12})$`)

func requestID(w write, addressNumber uint64, seed string) string {
	n, a := fmt.Sprintf("%x", sha256.Sum256([]byte(seed))), fmt.Sprintf("%016x", addressNumber)
	if addressNumber == 0 {
		a = n[len(n)-len(a):] // The id of an allocation must differ from all others by its seed alone.
	}
	return fmt.Sprintf("e7a1%c%s-%s-4%s%s-8%s-%s", w.code, n[:3], n[3:7], n[7:9], a[:1], a[1:4], a[4:])
}

func parseRequestID(id string) (w write, addressNumber uint64, ours bool) {
	match := requestIDPattern.FindStringSubmatch(id)
	if match == nil {
		return w, 0, false
	}
	at := slices.IndexFunc(writes, func(w write) bool { return w.code == match[1][0] })
	addressNumber, err := strconv.ParseUint(match[2]+match[3]+match[4], 16, 64)
	if at < 0 || err != nil {
		return w, 0, false
	}
	return writes[at], addressNumber, true
}
