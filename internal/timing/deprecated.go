package timing

// Upgraded returns t with its deprecated field carried over. Programs can set that through the exported settings
// of pkg/lifecycle and pkg/inventory.
func (t Timing) Upgraded() Timing {
	if t.Distrust != 0 {
		t.ConsistencyWindow, t.LateCall, t.LockTimeout = t.Distrust, t.Distrust, t.Distrust
	}
	return t
}
