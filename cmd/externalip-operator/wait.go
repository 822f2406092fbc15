package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"externalip.dev/operator/api/v1alpha1"
)

const filePollInterval = 100 * time.Millisecond

func newWaitCommand() *cobra.Command {
	var (
		file    string
		timeout time.Duration
	)
	command := &cobra.Command{
		Use:   "wait-for-address",
		Short: "Wait, as an init container, until a downward-API file has the pod's address",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be positive")
			}
			address, err := awaitAddress(command.Context(), file, timeout)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), address)
			return err
		},
	}
	command.Flags().StringVar(&file, "file", "/etc/externalip/address",
		"The file that shows the annotation "+v1alpha1.AnnotationAddress+".")
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "How long to wait.")
	return command
}

func awaitAddress(ctx context.Context, file string, timeout time.Duration) (netip.Addr, error) {
	var (
		address netip.Addr
		missing error
	)
	err := wait.PollUntilContextTimeout(ctx, filePollInterval, timeout, true, func(context.Context) (bool, error) {
		address, missing = readAddress(file)
		return missing == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return address, fmt.Errorf("no address after %s: %w", timeout, missing)
	}
	return address, err
}

func readAddress(file string) (netip.Addr, error) {
	content, err := os.ReadFile(file) //nolint:gosec // The pod's author chose the path.
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%w; mount a downwardAPI volume there", err)
	}
	text := strings.TrimSpace(string(content))
	if text == "" {
		return netip.Addr{}, fmt.Errorf("%s is empty; check the pod's label %s, its Events, "+
			"and that its ExternalIP or node has an address", file, v1alpha1.LabelUse)
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return address, fmt.Errorf("%s does not contain an IP; its fieldPath must be metadata.annotations['%s']",
			file, v1alpha1.AnnotationAddress)
	}
	return address, nil
}
