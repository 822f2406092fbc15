package main

import (
	"encoding/json"
	"errors"
	"io"

	"sigs.k8s.io/yaml"
)

// format is the value of --output.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	*f = format(value)
	if *f != formatJSON && *f != formatYAML {
		return errors.New("must be json or yaml")
	}
	return nil
}

// printable has JSON tags, and a form for people.
type printable interface{ Print(io.Writer) error }

func (f *format) print(to io.Writer, result printable) error {
	switch *f {
	case formatJSON:
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	case formatYAML:
		text, err := yaml.Marshal(result)
		if err == nil {
			_, err = to.Write(text)
		}
		return err
	default:
		return result.Print(to)
	}
}
