package gcp

import (
	"context"

	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
)

// started is the reply to a write. Each write takes its request id after the context.
type started = *compute.Operation

// api lists the calls that we make, and names no type of the client: once reflection can reach one, the linker keeps
// all of Compute Engine's thousand methods, which add 10 MB to the binary.
type api struct {
	getRegion      func(ctx context.Context) (*compute.Region, error)
	getOperation   func(ctx context.Context, place, name string) (*compute.Operation, error)
	listOperations func(ctx context.Context, place, filter string, each func(*compute.OperationList) error) error

	listAddresses func(ctx context.Context, filter, pageToken string) (*compute.AddressList, error)
	getAddress    func(ctx context.Context, name string) (*compute.Address, error)
	insertAddress func(ctx context.Context, id string, body *compute.Address) (started, error)
	deleteAddress func(ctx context.Context, id, name string) (started, error)
	setLabels     func(ctx context.Context, id, name string, body *compute.RegionSetLabelsRequest) (started, error)

	listInstances func(ctx context.Context, zone, filter string, each func(*compute.InstanceList) error) error

	addAccessConfig func(ctx context.Context, id, instanceID, nic string, body *compute.AccessConfig) (started, error)

	deleteAccessConfig func(ctx context.Context, id, instanceID, nic, name string) (started, error)

	listRules  func(ctx context.Context, filter string, each func(*compute.FirewallList) error) error
	insertRule func(ctx context.Context, id string, body *compute.Firewall) (started, error)
	patchRule  func(ctx context.Context, id string, body *compute.Firewall) (started, error)
	deleteRule func(ctx context.Context, id, name string) (started, error)

	// testPermissions returns those that the caller has on the project.
	testPermissions func(ctx context.Context, permissions []string) ([]string, error)
}

func newAPI(s *compute.Service, projects *cloudresourcemanager.ProjectsService, project, region string) (a api) {
	a = withAddresses(a, s.Addresses, project, region)
	a = withInstances(a, s.Instances, project)
	a = withRules(a, s.Firewalls, project)
	a.getRegion = func(ctx context.Context) (*compute.Region, error) {
		return s.Regions.Get(project, region).Context(ctx).Do()
	}
	a.listOperations = func(ctx context.Context, place, filter string, each func(*compute.OperationList) error) error {
		switch place {
		case inRegion:
			return s.RegionOperations.List(project, region).Filter(filter).Pages(ctx, each)
		case global:
			return s.GlobalOperations.List(project).Filter(filter).Pages(ctx, each)
		}
		return s.ZoneOperations.List(project, place).Filter(filter).Pages(ctx, each)
	}
	a.getOperation = func(ctx context.Context, place, name string) (*compute.Operation, error) {
		switch place {
		case inRegion:
			return s.RegionOperations.Get(project, region, name).Context(ctx).Do()
		case global:
			return s.GlobalOperations.Get(project, name).Context(ctx).Do()
		}
		return s.ZoneOperations.Get(project, place, name).Context(ctx).Do()
	}
	a.testPermissions = func(ctx context.Context, permissions []string) ([]string, error) {
		body := &cloudresourcemanager.TestIamPermissionsRequest{Permissions: permissions}
		reply, err := projects.TestIamPermissions(project, body).Context(ctx).Do()
		if err != nil {
			return nil, err
		}
		return reply.Permissions, nil
	}
	return a
}

func withAddresses(a api, s *compute.AddressesService, project, region string) api {
	a.listAddresses = func(ctx context.Context, filter, pageToken string) (*compute.AddressList, error) {
		list := s.List(project, region)
		if filter != "" {
			list.Filter(filter)
		}
		if pageToken != "" {
			list.PageToken(pageToken)
		}
		return list.Context(ctx).Do()
	}
	a.getAddress = func(ctx context.Context, name string) (*compute.Address, error) {
		return s.Get(project, region, name).Context(ctx).Do()
	}
	a.insertAddress = func(ctx context.Context, id string, body *compute.Address) (started, error) {
		return s.Insert(project, region, body).RequestId(id).Context(ctx).Do()
	}
	a.deleteAddress = func(ctx context.Context, id, name string) (started, error) {
		return s.Delete(project, region, name).RequestId(id).Context(ctx).Do()
	}
	a.setLabels = func(ctx context.Context, id, name string, body *compute.RegionSetLabelsRequest) (started, error) {
		return s.SetLabels(project, region, name, body).RequestId(id).Context(ctx).Do()
	}
	return a
}

func withInstances(a api, s *compute.InstancesService, project string) api {
	a.listInstances = func(ctx context.Context, zone, filter string, each func(*compute.InstanceList) error) error {
		return s.List(project, zone).Filter(filter).Fields(instanceFields).Pages(ctx, each)
	}
	a.addAccessConfig = func(
		ctx context.Context, id, instanceID, nic string, body *compute.AccessConfig,
	) (started, error) {
		zone, instance := zoneAndName(instanceID)
		return s.AddAccessConfig(project, zone, instance, nic, body).RequestId(id).Context(ctx).Do()
	}
	a.deleteAccessConfig = func(ctx context.Context, id, instanceID, nic, name string) (started, error) {
		zone, instance := zoneAndName(instanceID)
		return s.DeleteAccessConfig(project, zone, instance, name, nic).RequestId(id).Context(ctx).Do()
	}
	return a
}

func withRules(a api, s *compute.FirewallsService, project string) api {
	a.listRules = func(ctx context.Context, filter string, each func(*compute.FirewallList) error) error {
		return s.List(project).Filter(filter).Pages(ctx, each)
	}
	a.insertRule = func(ctx context.Context, id string, body *compute.Firewall) (started, error) {
		return s.Insert(project, body).RequestId(id).Context(ctx).Do()
	}
	a.patchRule = func(ctx context.Context, id string, body *compute.Firewall) (started, error) {
		return s.Patch(project, body.Name, body).RequestId(id).Context(ctx).Do()
	}
	a.deleteRule = func(ctx context.Context, id, name string) (started, error) {
		return s.Delete(project, name).RequestId(id).Context(ctx).Do()
	}
	return a
}
