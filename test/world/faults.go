package world

import "externalip.dev/operator/internal/cloudmodel"

// calling returns the operator that made a call, or nil if it was none of this world's.
func (w *World) calling(call cloudmodel.Call) *Operator {
	for _, o := range w.Operators() {
		if o.caller == call.Caller {
			return o
		}
	}
	return nil
}

// Inject decides the fault of each cloud call by this world's operators from now on. nil ends that.
func (w *World) Inject(faults func(cloudmodel.Call) cloudmodel.Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cloudFaults = faults
}

func (w *World) interceptCloud(call cloudmodel.Call) (fault cloudmodel.Fault) {
	w.mu.Lock()
	faults := w.cloudFaults
	w.mu.Unlock()
	o := w.calling(call)
	if faults != nil && (o == nil || !o.Dead()) {
		fault = faults(call)
	}
	if o != nil && o.Dead() {
		return cloudmodel.Fault{Err: cloudmodel.ErrNoReply}
	}
	if fault.Harmful() {
		w.Logf("fault in %s: refused=%v replyLost=%t landsAfter=%s doomed=%t", call.Action, fault.Err, fault.LoseReply, fault.LandAfter, fault.Doom)
	}
	return fault
}
