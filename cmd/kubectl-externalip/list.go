package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"externalip.dev/operator/cmd/kubectl-externalip/internal/diagnose"
)

// The formats that only list has.
const (
	formatWide format = "wide"
	formatCIDR format = "cidr"
)

func (g *globals) listCommand() *cobra.Command {
	var pool, output string
	formats := []string{string(formatWide), string(formatCIDR), string(formatJSON), string(formatYAML)}
	command := &cobra.Command{
		Use:               "list [--pool POOL]",
		Short:             "Print the IPs that a partner's allow-list needs, free ones included",
		Example:           "  kubectl externalip list --pool egress -o cidr",
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return fmt.Errorf("list takes no arguments; for one pool, write --pool %s", args[0])
			case pool == "" && command.Flags().Changed("pool"): // As from a script's unset variable.
				return errors.New("--pool is empty; name a pool, or leave the flag out to list every address")
			case output != "" && !slices.Contains(formats, output):
				return fmt.Errorf("--output must be wide, cidr, json or yaml, not %q", output)
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			reader, err := g.connect()
			if err != nil {
				return err
			}
			list, err := diagnose.ReadList(command.Context(), reader, pool)
			if err != nil {
				return err
			}
			for _, warning := range list.Warnings {
				fmt.Fprintln(command.ErrOrStderr(), "Warning:", warning)
			}
			return printList(command.OutOrStdout(), list, format(output))
		},
	}
	command.Flags().StringVar(&pool, "pool", "", "List only the members of this pool.")
	command.Flags().StringVarP(&output, "output", "o", "", "wide, cidr, json or yaml. Defaults to one IP a line.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", choices(formats...)))
	return command
}

func printList(to io.Writer, list *diagnose.List, output format) error {
	switch output {
	case formatWide:
		return list.PrintWide(to)
	case formatCIDR:
		return list.PrintCIDRs(to)
	default:
		return output.print(to, list)
	}
}
