package main

import (
	"context"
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
	var pool, output, namespace, claim string
	formats := []string{string(formatWide), string(formatCIDR), string(formatJSON), string(formatYAML)}
	command := &cobra.Command{
		Use:               "list [--pool POOL] [-n NAMESPACE] [claim/CLAIM]",
		Short:             "Print the IPs that a partner's allow-list needs, free ones included",
		Example:           "  kubectl externalip list --pool egress -o cidr",
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				if target, err := diagnose.ParseTarget(args[0]); err == nil && target.IsClaim(namespace) {
					claim = target.Name
				}
			}
			switch {
			case namespace == "" && command.Flags().Changed("namespace"):
				return errors.New("--namespace is empty; name one, or leave the flag out to list every address")
			case len(args) > 0 && claim == "":
				return fmt.Errorf("list takes no arguments but claim/NAME; for one pool, write --pool %s", args[0])
			case pool == "" && command.Flags().Changed("pool"): // As from a script's unset variable.
				return errors.New("--pool is empty; name a pool, or leave the flag out to list every address")
			case output != "" && !slices.Contains(formats, output):
				return fmt.Errorf("--output must be wide, cidr, json or yaml, not %q", output)
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			list, err := g.list(command.Context(), pool, namespace, claim)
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
	command.Flags().StringVarP(&namespace, "namespace", "n", "", "List only the claims of this namespace.")
	command.Flags().StringVarP(&output, "output", "o", "", "wide, cidr, json or yaml. Defaults to one IP a line.")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", choices(formats...)))
	return command
}

func (g *globals) list(ctx context.Context, pool, namespace, claim string) (*diagnose.List, error) {
	if namespace != "" || claim != "" {
		claims, err := g.claimsIn(ctx, namespace)
		if err != nil {
			return nil, err
		}
		return claims.List(pool, claim)
	}
	reader, err := g.connect()
	if err != nil {
		return nil, err
	}
	return diagnose.ReadList(ctx, reader, pool)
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
