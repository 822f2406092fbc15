package aws

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"

	"externalip.dev/operator/pkg/provider"
)

const gettingCredentials = "getting AWS credentials" //nolint:gosec // It names an action, and is no secret.

// explainedCredentials says why there are no credentials. It never quotes the SDK's own text, which differs from
// try to try and may contain keys.
type explainedCredentials struct{ aws.CredentialsProvider }

func (c explainedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, explainCredentialsError(c.sources(), err)
	}
	return credentials, nil
}

func (c explainedCredentials) sources() []aws.CredentialSource {
	if described, ok := c.CredentialsProvider.(aws.CredentialProviderSource); ok {
		return described.ProviderSources()
	}
	return nil
}

func explainCredentialsError(sources []aws.CredentialSource, err error) *provider.Error {
	explained := &provider.Error{Kind: provider.Denied, Action: gettingCredentials}
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		explained.Code, explained.Message = apiErr.ErrorCode(), apiErr.ErrorMessage()
		if kinds[explained.Code] == provider.Throttled {
			explained.Kind = provider.Throttled
		} else if statusOf(err) >= http.StatusInternalServerError {
			explained.Kind = provider.OutcomeUnknown
		}
		return explained
	}

	name, localFault := describeSource(sources)
	if name == "" {
		explained.Message = "none found; set up IRSA, Pod Identity or a Secret"
		return explained
	}
	if gotNoUsableReply(err) {
		// This is a fault of the route and not of the policy, like a call to EC2 that gets no reply.
		return provider.TransportError(gettingCredentials+" from "+name, err)
	}
	explained.Action, explained.Message = gettingCredentials+" from "+name, localFault
	return explained
}

// gotNoUsableReply tells a failed call to the source from a fault that came before any call.
func gotNoUsableReply(err error) bool {
	_, fromService := errors.AsType[*smithy.OperationError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	_, gaveUp := errors.AsType[*aws.RequestCanceledError](err)
	return fromService || unreachable || unreadable || gaveUp
}

// describeSource names the source that is set up, and says what fails if no call to it does. The name is empty
// for the instance's metadata, which the SDK tries when nothing is set up.
func describeSource(sources []aws.CredentialSource) (name, localFault string) {
	has := func(source aws.CredentialSource) bool { return slices.Contains(sources, source) }
	switch {
	case has(aws.CredentialSourceEnvVarsSTSWebIDToken), has(aws.CredentialSourceProfileSTSWebIDToken):
		return "STS", "cannot read the web identity token; check the file that AWS_WEB_IDENTITY_TOKEN_FILE names"
	case has(aws.CredentialSourceSTSAssumeRole):
		return "STS", "cannot assume the profile's role; check the AWS config file"
	case has(aws.CredentialSourceHTTP):
		return "the Pod Identity agent or container endpoint",
			"cannot read the token; check the file that AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE names"
	case has(aws.CredentialSourceIMDS), len(sources) == 0:
		return "", ""
	}
	return "the AWS profile", "its sign-in has expired or its credential_process failed; try it with the AWS CLI"
}

// statusOf returns the HTTP status of the reply behind an error, or 0 if there was none.
func statusOf(err error) int {
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}
