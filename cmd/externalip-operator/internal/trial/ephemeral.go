package trial

import (
	"context"
	"fmt"
	"strings"

	"externalip.dev/operator/pkg/provider"
)

// ephemeralIP is one that an interface had before the trial.
type ephemeralIP struct {
	instanceID  string
	deviceIndex int32
	like        provider.PublicIP
}

// recordFormat ends with the security policy, which may be empty.
const recordFormat = "%s %d %s %s"

// recordEphemeralIPs returns the value of a tag, from which a later run can restore them if this one is killed.
func recordEphemeralIPs(instances []provider.Instance, deviceIndex int32) string {
	var entries []string
	for _, instance := range instances {
		if had := instance.InterfaceAt(deviceIndex).Public; had.EphemeralTier != "" {
			entry := fmt.Sprintf(recordFormat, instance.ID, deviceIndex, had.EphemeralTier, had.SecurityPolicy)
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ",")
}

func recordedEphemeralIPs(record string) (recorded []ephemeralIP) {
	for entry := range strings.SplitSeq(record, ",") {
		var ip ephemeralIP
		_, _ = fmt.Sscanf(entry, recordFormat, // It stops early where there is no policy.
			&ip.instanceID, &ip.deviceIndex, &ip.like.EphemeralTier, &ip.like.SecurityPolicy)
		if ip.like.EphemeralTier != "" {
			recorded = append(recorded, ip)
		}
	}
	return recorded
}

// changeInterface is direct.Cloud.Change for the external IP of an interface. It reports whether it had to write.
func (r *run) changeInterface(
	ctx context.Context, instanceID string, deviceIndex int32, shows func(provider.PublicIP) bool,
	write func(context.Context, provider.Interface) error,
) (wrote bool, _ error) {
	sent := false
	err := r.Cloud.Until(ctx, func(ctx context.Context) (bool, error) {
		instance, err := r.Cloud.Instance(ctx, instanceID)
		nic := instance.InterfaceAt(deviceIndex)
		switch {
		case err != nil || instance.Busy:
			return false, err
		case shows(nic.Public):
			return true, nil
		case sent:
			sent = instance.Failure == nil
			return false, instance.Failure
		}
		err = write(ctx, nic)
		wrote, sent = true, err == nil
		return false, err
	})
	return wrote, err
}

func (r *run) removeEphemeralIP(ctx context.Context, instanceID string) error {
	_, err := r.changeInterface(ctx, instanceID, r.Options.DeviceIndex(),
		func(public provider.PublicIP) bool { return public.EphemeralTier == "" },
		func(ctx context.Context, nic provider.Interface) error {
			return r.Cloud.Parts().EphemeralIPs.RemoveEphemeralIP(ctx, instanceID, nic)
		})
	return err
}

// restoreEphemeralIP leaves alone an interface that has any external IP, and an instance that has ended.
func (r *run) restoreEphemeralIP(ctx context.Context, had ephemeralIP) (added bool, err error) {
	added, err = r.changeInterface(ctx, had.instanceID, had.deviceIndex,
		func(public provider.PublicIP) bool { return public.Name != "" },
		func(ctx context.Context, nic provider.Interface) error {
			return r.Cloud.Parts().EphemeralIPs.AddEphemeralIP(ctx, had.instanceID, nic, had.like)
		})
	if err != nil && provider.KindOf(err) != provider.InstanceNotFound {
		return added, fmt.Errorf("%s has no external IP: %w", had.instanceID, err)
	}
	return added, nil
}
