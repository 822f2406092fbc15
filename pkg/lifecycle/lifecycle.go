// Package lifecycle decides the next step for one ExternalIP. It has no client and no clock.
//
// Next classifies the address and its binding once (states.go), runs an ordered list of phases, which each return a
// result, and then writes the state and the conditions (report.go), and the history (history.go). For a step that
// touches the cloud, Intend gives the object to save before the call, and Record gives the one to save after it.
package lifecycle

// phase looks at one concern. It works on its own copy of the situation, so all that it does is in its result.
type phase func(situation) result

// The phases, in their order. Each has a file of its name, and passes over the states that are not its concern.
var (
	// managedPhases give an object its address, and the address its node.
	managedPhases = []phase{
		noteRestore, leavePodIP, pause, keepFinalizer, dropCopiedRecords, awaitListing, confirmWrites,
		answerMoveRequest, restoreEphemeralIPs, restoreID, allocate, adopt, awaitMissing, verifyOwner, finishMove,
		awaitTakeOver, bind, unmark, syncTags, syncOptions, releaseDuplicates, watchHolder,
	}
	// deletionPhases first find out what the object has, so that nothing leaks, and then give that up.
	deletionPhases = []phase{
		leavePodIP, pause, keepFinalizer, dropCopiedRecords, awaitListing, confirmWrites,
		restoreEphemeralIPs, restoreID, allocate, adopt, awaitMissing, verifyOwner, finishMove,
		unmark, unbind, releaseDuplicates, reclaim, removeFinalizer,
	}
	// observerPhases never write to the address.
	observerPhases = []phase{
		pause, keepFinalizer, dropCopiedRecords, awaitListing, confirmWrites, answerMoveRequest,
		restoreEphemeralIPs, observe, watchHolder,
	}
)

// Next decides what to do for an object.
func Next(in Input) Step {
	s := classify(in)
	d := newDecision(in.Object)
	for _, run := range phasesFor(s) {
		s.status = *d.object.Status.DeepCopy()
		d.add(withRemoval(s, run(s)))
		if d.ending != notEnded {
			break
		}
	}
	return withCause(s, withHistory(s, d.report(s), d.ending))
}

func phasesFor(s situation) []phase {
	switch {
	case s.addressState == addressObserved, s.addressState == addressOnceObserved:
		return observerPhases
	case s.deleting:
		return deletionPhases
	}
	return managedPhases
}
