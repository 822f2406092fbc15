#!/usr/bin/env bash
# Puts one group of programs into .tools/bin, unless it is there already.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

kubernetes=1.34
helm=4.2
golangci_lint=2.12

have() { for name; do [[ -x $tools/bin/$name || -x ${KUBEBUILDER_ASSETS:-/nonexistent}/$name ]] || return 1; done; }
found() { command -v "$1" >/dev/null; }
link() { for path; do ln -sf "$path" "$tools/bin/"; done; }

conda() {
  local prefix=$tools/conda-$1
  shift
  echo "Fetching $*" >&2
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

control_plane() {
  if found micromamba; then
    conda cluster "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd
    for name in etcd kube-apiserver kubectl kube-scheduler kube-controller-manager; do
      have "$name" || link "$tools/conda-cluster/bin/$name"
    done
    return
  fi
  if ! have etcd kube-apiserver kubectl; then
    link "$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@release-0.22 use "$kubernetes.x" --bin-dir "$tools/envtest" -p path)"/*
  fi
  # envtest has neither of these two. Kubernetes publishes them for Linux only, and elsewhere their specs are skipped.
  [[ $(go env GOOS) == linux ]] || return 0
  for name in kube-scheduler kube-controller-manager; do
    have "$name" && continue
    curl --fail --silent --show-error --location --output "$tools/bin/$name" "https://dl.k8s.io/v$kubernetes.3/bin/linux/$(go env GOARCH)/$name"
    chmod +x "$tools/bin/$name"
  done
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
moto)
  have moto_server && exit
  if found micromamba; then
    conda moto 'moto>=5' flask-cors python=3.12
    link "$tools/conda-moto/bin/moto_server"
  else
    python3 -m venv "$tools/moto"
    "$tools/moto/bin/pip" install --quiet 'moto[server,ec2]>=5'
    link "$tools/moto/bin/moto_server"
  fi
  ;;
promtool)
  have promtool && exit
  if found promtool; then
    link "$(command -v promtool)"
  elif found apt-get; then
    # conda-forge's Prometheus lacks promtool. Debian's package is only unpacked, with lists of its own, so this needs no root.
    mkdir -p "$tools/apt/lists/partial"
    cd "$tools/apt"
    apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus
    dpkg-deb --extract ./*.deb .
    link "$PWD/usr/bin/promtool"
  else
    echo "Install promtool, which comes with Prometheus, and put it on the PATH." >&2
    exit 1
  fi
  ;;
*)
  echo "usage: $0 cluster|golangci-lint|moto|promtool" >&2
  exit 2
  ;;
esac
