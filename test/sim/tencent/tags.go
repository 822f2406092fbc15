package tencent

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/cloudmodel"
)

const (
	maxTags         = 50
	maxTagsPerCall  = 10
	maxValuesPerKey = 1000
)

type tag struct{ Key, Value string }

func (t tag) check() error {
	reserved := strings.HasPrefix(t.Key, "qcs:") || strings.HasPrefix(t.Key, "project")
	if t.Key == "" || t.Value == "" || reserved || strings.ContainsAny(t.Key+t.Value, `*?\"'&%$#!`) {
		return cloudmodel.Refuse("InvalidParameterValue.InvalidTag", "The tag "+t.Key+" is invalid.")
	}
	return nil
}

func (s *Simulator) hasPair(t tag) bool { return s.tagValues[t.Key].Has(t.Value) }

// checkPair also refuses a new value for a key that is full. Pairs outlive the resources that have them.
func (s *Simulator) checkPair(t tag) error {
	if !s.hasPair(t) && s.tagValues[t.Key].Len() >= maxValuesPerKey {
		return cloudmodel.Refuse("LimitExceeded.TagValue", "The tag key "+t.Key+" has too many values.")
	}
	return t.check()
}

func (s *Simulator) addPair(t tag) {
	if s.tagValues[t.Key] == nil {
		s.tagValues[t.Key] = sets.New[string]()
	}
	s.tagValues[t.Key].Insert(t.Value)
}

// TagValues returns every value that a key has been given through the API.
func (s *Simulator) TagValues(key string) (values []string) {
	s.Account.ByHand(func(*cloudmodel.Tx) { values = sets.List(s.tagValues[key]) })
	return values
}

type pair struct{ TagKey, TagValue string }

type failedResource struct{ Resource, Code, Message string }

func (s *Simulator) createTag(_ *cloudmodel.Tx, request pair) (reply, error) {
	created := tag{request.TagKey, request.TagValue}
	if err := s.checkPair(created); err != nil {
		return reply{}, err
	}
	if s.hasPair(created) {
		return reply{}, cloudmodel.Refuse("ResourceInUse.TagDuplicate", "The tag already exists.")
	}
	s.addPair(created)
	return reply{}, nil
}

type tagRequest struct {
	ResourceList []string
	Tags         []pair
}

func (s *Simulator) tagResources(tx *cloudmodel.Tx, request tagRequest) (reply, error) {
	for _, p := range request.Tags {
		if err := s.checkPair(tag{p.TagKey, p.TagValue}); err != nil {
			return reply{}, err
		}
	}
	return editTags(tx, request.ResourceList, len(request.Tags), func(tags map[string]string) {
		for _, p := range request.Tags {
			tags[p.TagKey] = p.TagValue
			s.addPair(tag{p.TagKey, p.TagValue})
		}
	})
}

type untagRequest struct{ ResourceList, TagKeys []string }

func (*Simulator) untagResources(tx *cloudmodel.Tx, request untagRequest) (reply, error) {
	return editTags(tx, request.ResourceList, len(request.TagKeys), func(tags map[string]string) {
		for _, key := range request.TagKeys {
			delete(tags, key)
		}
	})
}

// editTags reports a resource's failure inside a successful reply.
func editTags(tx *cloudmodel.Tx, resources []string, count int, edit func(map[string]string)) (reply, error) {
	resource := only(resources)
	id, wellFormed := strings.CutPrefix(resource, "qcs::vpc:"+Style.Region+":uin/:eip/")
	if !wellFormed || count < 1 || count > maxTagsPerCall {
		return reply{}, cloudmodel.Refuse("InvalidParameterValue", "The resource or the number of tags is invalid.")
	}
	fail := func(code, message string) (reply, error) {
		return reply{FailedResources: []failedResource{{resource, code, message}}}, nil
	}
	address, exists := tx.Get(id)
	switch {
	case !exists:
		return fail("InvalidAddressId.NotFound", "The resource does not exist.")
	case tx.Doomed:
		return fail("FailedOperation.ResourceTagProcessing", "The resource's tags are being processed.")
	}
	edit(address.Tags)
	if len(address.Tags) > maxTags {
		return fail("LimitExceeded.ResourceAttachedTags", "The resource has too many tags.")
	}
	tx.Put(address)
	return reply{}, nil
}
