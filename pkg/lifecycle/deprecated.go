package lifecycle

// Holds is another name for Backoffs.
//
// Deprecated: use Backoffs.
type Holds = Backoffs

// LetGo is another name for RemoveFinalizer.
//
// Deprecated: use RemoveFinalizer.
const LetGo = RemoveFinalizer

func fromDeprecatedFields(in Input) Input {
	if in.Backoffs == nil {
		in.Backoffs = in.Holds
	}
	in.Timing = in.Timing.Upgraded()
	return in
}

func withDeprecatedFields(step Step) Step {
	step.Lane = step.Priority
	return step
}
