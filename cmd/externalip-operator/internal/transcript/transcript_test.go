package transcript

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatIdentifiesAnAccountIsTakenOut(t *testing.T) {
	for _, row := range []struct{ account, text, want string }{
		{"", "<ownerId>111122223333</ownerId><ipOwnerId>111122223333</ipOwnerId>", "<ownerId>X</ownerId><ipOwnerId>X<"},
		{"", "User: arn:aws:sts::111122223333:assumed-role/admin/pat is not", "User: arn:aws:sts::X is not"},
		{"", "arn:aws-cn:ec2:cn-north-1:111122223333:elastic-ip/e", "arn:aws-cn:ec2:cn-north-1:X:elastic-ip/e"},
		{"", "Encoded authorization failure message: ab-c_d<", "message: X<"},
		{"", "resource (qcs::vpc:sg:uin/100012345:eip/e) of AKIDabc123", "(qcs::vpc:sg:uin/X:eip/e) of X"},
		{"", "by pat@example.com for project_number:123456", "by X for project_number:X"},
		{"", `overview?project=123456789012 and {"containerInfo": "123456789012"}`,
			`project=X and {\"containerInfo\": \"X`},
		{"my-shop", "projects/my-shop/zones/z", "projects/X/zones/z"},
	} {
		var (
			recorder Recorder
			file     strings.Builder
		)
		recorder.Start(&file, row.account)
		recorder.record(Exchange{Reply: row.text})
		NewWithT(t).Expect(strings.ReplaceAll(file.String(), Account, "X")).To(ContainSubstring(row.want))
	}
}
