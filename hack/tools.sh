#!/usr/bin/env bash
# Puts one group of programs into .tools/bin, unless it is there already.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

# Each package manager checks what it fetches: micromamba, go, pip and apt against their indexes, and setup-envtest
# against its list of releases. `download` does the same for the rest. What comes from apt has the system's version.
kubernetes=1.34.3
setup_envtest=0.25.3
envtest_kubernetes=1.34.1 # envtest is not built for every patch release.
helm=4.2.0
golangci_lint=2.12.2
moto=5.1.22
actionlint=1.7.12
syft=1.44.0

have() {
  local name
  for name; do
    [[ -x $tools/bin/$name || -x ${KUBEBUILDER_ASSETS:-/nonexistent}/$name ]] || return 1
  done
}
found() { command -v "$1" >/dev/null; }
fail() {
  echo "$0: $*" >&2
  exit 1
}

link() {
  [[ -x $1 ]] || fail "$1 was not installed"
  ln -sf "$1" "$tools/bin/"
}

sha256() { if found sha256sum; then sha256sum "$1"; else shasum -a 256 "$1"; fi; }

# download installs the program at a URL if it matches the publisher's checksum file beside it. That catches a
# damaged or cut-off download, but not a publisher whose two files were both replaced.
download() {
  local url=$1 partial=$tools/${1##*/}.partial expected actual
  expected=$(curl --fail --silent --show-error --location "$url.sha256")
  curl --fail --silent --show-error --location --output "$partial" "$url"
  actual=$(sha256 "$partial")
  if [[ ${actual%% *} != "${expected%% *}" ]]; then
    rm "$partial"
    fail "$url does not match its published checksum"
  fi
  chmod +x "$partial"
  mv "$partial" "$tools/bin/${url##*/}"
}

conda() {
  local prefix=$tools/conda-$1
  shift
  echo "Fetching $*" >&2
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

# apt_in runs apt-get in a directory, with lists and a cache of its own there. Packages are then only unpacked, which
# needs no root and starts no service.
apt_in() {
  local dir=$1
  shift
  mkdir -p "$dir/lists/partial" "$dir/archives/partial"
  (cd "$dir" && apt-get -qq -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir" -o Debug::NoLocking=true \
    -o "APT::Sandbox::User=$(id -un)" "$@")
}

# node_packages unpacks the container runtime and the network tools, with the libraries that the system lacks.
node_packages() {
  local dir=$tools/apt-node package
  found apt-get || fail "the programs of a node are fetched with apt-get, so this needs Debian or Ubuntu"
  echo "Fetching $*" >&2
  apt_in "$dir" update
  apt_in "$dir" install --yes --download-only --reinstall --no-install-recommends "$@"
  for package in "$dir"/archives/*.deb; do
    dpkg-deb --extract "$package" "$dir/root"
  done
  mv "$dir/root" "$tools/node"
  rm -r "$dir"
}

control_plane() {
  local name assets
  if found micromamba; then
    conda cluster "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes"
    have etcd || go -C hack/etcd build -ldflags='-s -w' -o "$tools/bin/etcd" go.etcd.io/etcd/server/v3
    for name in kube-apiserver kubectl kube-scheduler kube-controller-manager; do
      have "$name" || link "$tools/conda-cluster/bin/$name"
    done
    return
  fi
  if ! have etcd kube-apiserver kubectl; then
    assets=$(go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@v$setup_envtest" \
      use "$envtest_kubernetes" --bin-dir "$tools/envtest" -p path) || fail "setup-envtest failed"
    for name in etcd kube-apiserver kubectl; do
      link "$assets/$name"
    done
  fi
  # envtest has neither of these two. Kubernetes publishes them for Linux only, and elsewhere their specs are skipped.
  [[ $(go env GOOS) == linux ]] || return 0
  for name in kube-scheduler kube-controller-manager; do
    have "$name" || download "https://dl.k8s.io/v$envtest_kubernetes/bin/linux/$(go env GOARCH)/$name"
  done
}

# go_program NAME VERSION MODULE installs a program that conda-forge has under the same name.
go_program() {
  if have "$1"; then
    :
  elif found micromamba; then
    conda "$1" "$1=$2"
    link "$tools/conda-$1/bin/$1"
  else
    GOBIN=$tools/bin go install "$3/cmd/$1@v$2"
  fi
}

case ${1:-} in
cluster)
  have etcd kube-apiserver kubectl kube-scheduler kube-controller-manager || control_plane
  if have helm; then
    :
  elif found micromamba; then
    conda helm "kubernetes-helm=$helm"
    link "$tools/conda-helm/bin/helm"
  else
    GOBIN=$tools/bin go install "helm.sh/helm/v4/cmd/helm@v$helm"
  fi
  ;;
golangci-lint)
  have golangci-lint && exit
  if found micromamba; then
    conda lint "golangci-lint=$golangci_lint"
    link "$tools/conda-lint/bin/golangci-lint"
  else
    GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint"
  fi
  ;;
actionlint)
  go_program actionlint "$actionlint" github.com/rhysd/actionlint
  ;;
syft)
  go_program syft "$syft" github.com/anchore/syft
  ;;
moto)
  have moto_server && exit
  if found micromamba; then
    conda moto "moto=$moto" flask-cors python=3.12
    link "$tools/conda-moto/bin/moto_server"
  else
    python3 -m venv "$tools/moto"
    "$tools/moto/bin/pip" install --quiet "moto[server,ec2]==$moto"
    link "$tools/moto/bin/moto_server"
  fi
  ;;
promtool)
  have promtool && exit
  if found promtool; then
    link "$(command -v promtool)"
  elif found apt-get; then
    # conda-forge's Prometheus lacks promtool.
    apt_in "$tools/apt" update
    apt_in "$tools/apt" download promtool 2>/dev/null || apt_in "$tools/apt" download prometheus
    dpkg-deb --extract "$tools"/apt/*.deb "$tools/apt"
    link "$tools/apt/usr/bin/promtool"
  else
    fail "install promtool, which comes with Prometheus, and put it on the PATH"
  fi
  ;;
node)
  [[ -d $tools/node ]] ||
    node_packages containerd runc containernetworking-plugins iproute2 iptables nftables busybox-static
  have kubelet kube-proxy && exit
  if found micromamba; then
    conda node "kubernetes-node=$kubernetes"
    for name in kubelet kube-proxy; do link "$tools/conda-node/bin/$name"; done
  else
    for name in kubelet kube-proxy; do
      download "https://dl.k8s.io/v$envtest_kubernetes/bin/linux/$(go env GOARCH)/$name"
    done
  fi
  ;;
*)
  echo "usage: $0 actionlint|cluster|golangci-lint|moto|node|promtool|syft" >&2
  exit 2
  ;;
esac
