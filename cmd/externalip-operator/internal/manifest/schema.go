package manifest

import (
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
)

// crds are copies that `make generate` keeps current.
//
//go:embed crds/*.yaml
var crds embed.FS

// schema defaults and validates one kind with the API server's own libraries, in the API server's order.
type schema struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// schemas are compiled when they are first needed, which the running operator never does.
var schemas = map[string]func() (*schema, error){
	KindIP:       sync.OnceValues(func() (*schema, error) { return loadSchema(KindIP) }),
	KindPool:     sync.OnceValues(func() (*schema, error) { return loadSchema(KindPool) }),
	KindClaim:    sync.OnceValues(func() (*schema, error) { return loadSchema(KindClaim) }),
	KindFirewall: sync.OnceValues(func() (*schema, error) { return loadSchema(KindFirewall) }),
}

func loadSchema(kind string) (*schema, error) {
	text, err := crds.ReadFile(fmt.Sprintf("crds/%s_%ss.yaml", v1alpha1.GroupVersion.Group, strings.ToLower(kind)))
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return nil, err
	}
	var properties apiextensions.JSONSchemaProps
	err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &properties, nil)
	if err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(&properties)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(&properties)
	if err != nil {
		return nil, err
	}
	const isResourceRoot = true
	return &schema{structural, openAPI, cel.NewValidator(structural, isResourceRoot, celconfig.PerCallLimit)}, nil
}

// decode refuses unknown fields, as kubectl asks the API server to, and fills in the defaults.
func (s *schema) decode(object *unstructured.Unstructured) error {
	_, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object,
		objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	const isResourceRoot = true
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, s.structural, isResourceRoot,
		structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	if len(unknown) > 0 {
		return fmt.Errorf(`strict decoding error: unknown field "%s"`, strings.Join(unknown, `", unknown field "`))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structural)
	defaulting.Default(object.Object, s.structural)
	return nil
}

func (s *schema) validateCreate(ctx context.Context, object *unstructured.Unstructured) field.ErrorList {
	namespaced := object.GetKind() == KindClaim
	faults := slices.Concat(
		metavalidation.ValidateObjectMetaAccessor(object, namespaced, metavalidation.NameIsDNSSubdomain,
			field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object.Object, s.openAPI),
		listtype.ValidateListSetsAndMaps(nil, s.structural, object.Object))
	if slices.ContainsFunc(faults, blocksRules) {
		return faults
	}
	broken, _ := s.rules.Validate(ctx, nil, s.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	return append(faults, broken...)
}

// validateUpdate adds the rules about transitions, and excuses a stored value that has not changed.
func (s *schema) validateUpdate(ctx context.Context, object, old *unstructured.Unstructured) field.ErrorList {
	versions := common.NewCorrelatedObject(object.Object, old.Object, &model.Structural{Structural: s.structural})
	faults := slices.Concat(
		metavalidation.ValidateObjectMetaAccessorUpdate(object, old, field.NewPath("metadata")),
		validation.ValidateCustomResourceUpdate(nil, object.Object, old.Object, s.openAPI,
			validation.WithRatcheting(versions)),
		listtype.ValidateListSetsAndMaps(nil, s.structural, object.Object))
	if slices.ContainsFunc(faults, blocksRules) {
		return faults
	}
	broken, _ := s.rules.Validate(ctx, nil, s.structural, object.Object, old.Object, celconfig.RuntimeCELCostBudget,
		cel.WithRatcheting(versions))
	return append(faults, broken...)
}

// blocksRules reports a fault after which the CEL rules cannot rely on the object's shape.
func blocksRules(fault *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
		field.ErrorTypeTypeInvalid,
	}, fault.Type)
}
