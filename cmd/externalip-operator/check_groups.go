package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

type firewallLister func(context.Context) ([]v1alpha1.ExternalIPFirewall, error)

// checkExistingGroups tests each group that a firewall of the cluster names, since no tag of ours grants access to it.
func checkExistingGroups(
	ctx context.Context, cloud provider.SecurityGroups, list firewallLister,
) []provider.Finding {
	untested := func(detail string) []provider.Finding {
		return []provider.Finding{{Subject: "existingGroup", Verdict: provider.Untested, Detail: detail}}
	}
	firewalls, err := list(ctx)
	if err != nil {
		return untested("cannot read the cluster's firewalls, so set --kubeconfig if one has this field: " +
			err.Error())
	}
	users := map[string][]string{}
	for i := range firewalls {
		if id := firewalls[i].Spec.ExistingGroup; id != "" {
			users[id] = append(users[id], firewalls[i].Name)
		}
	}
	if len(users) == 0 {
		return untested("no firewall has this field; check again if you apply one that has")
	}
	var findings []provider.Finding
	for _, id := range slices.Sorted(maps.Keys(users)) {
		findings = append(findings, checkExistingGroup(ctx, cloud, id, users[id])...)
	}
	return findings
}

func checkExistingGroup(
	ctx context.Context, cloud provider.SecurityGroups, id string, users []string,
) []provider.Finding {
	read := provider.Finding{
		Subject: fmt.Sprintf("existingGroup %s of firewall %s", id, strings.Join(users, " and ")),
		Verdict: provider.Passed,
	}
	groups, err := cloud.Groups(ctx, provider.GroupQuery{IDs: []string{id}})
	switch {
	case provider.KindOf(err) == provider.Denied:
		read.Verdict, read.Detail = provider.Failed, err.Error()
	case err != nil:
		read.Verdict, read.Detail = provider.Untested, err.Error()
	case len(groups) == 0:
		read.Verdict = provider.Failed
		read.Detail = "this account and region have no such group; create the firewall again with the right id"
	}
	if read.Verdict != provider.Passed {
		return []provider.Finding{read}
	}
	return append([]provider.Finding{read}, cloud.CheckRules(ctx, id)...)
}
