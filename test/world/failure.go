package world

import (
	"errors"

	"github.com/onsi/gomega"
)

type failure string

// Catchable returns a Gomega for a world that has no test of its own. Its failures go to Catch.
func Catchable() gomega.Gomega {
	return gomega.NewGomega(func(message string, _ ...int) { panic(failure(message)) })
}

// Catch returns the failure that ended do, if there was one.
func Catch(do func()) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = errors.New(string(caught))
		default:
			panic(caught)
		}
	}()
	do()
	return nil
}
