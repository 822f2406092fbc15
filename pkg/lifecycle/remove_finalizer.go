package lifecycle

// removeFinalizer lets a deleted object go, once no earlier phase has anything left to do.
func removeFinalizer(s situation) result {
	leavesAddress := recordedID(s.Object) != "" && s.Address.Exists
	if !leavesAddress {
		return s.try(Step{Action: RemoveFinalizer}, beingDeleted).concerning(aboutBinding)
	}
	// Once the object is gone, the tags are the only record, so reads must show our last write.
	if s.Address.ReadAt.Before(s.Address.WrittenAt) {
		return s.poll(s.Address, s.Address.WrittenAt, beingDeleted).concerning(aboutBinding)
	}
	return s.try(Step{Action: RemoveFinalizer, Address: s.Address}, beingDeleted).concerning(aboutBinding)
}
