"""What each rule of kube-prometheus-stack is about, given the labels that its expression leaves."""

# ruff: noqa: E501

import pytest

from sentinel_runtime.alert_subject import subject_of

from .senders import alertmanager
from .test_formats import only

# The labels of each scrape target. A series' own label of the same name wins.
STATE = (
    "job=kube-state-metrics service=kps-kube-state-metrics namespace=monitoring endpoint=http "
    "pod=kps-kube-state-metrics-6d8f7b9c54-q7wzr container=kube-state-metrics instance=10.1.0.9:8080"
)
KUBELET = (
    "job=kubelet service=kube-prometheus-stack-kubelet namespace=kube-system node=a1 "
    "instance=10.0.0.5:10250 metrics_path=/metrics"
)
HOST = (
    "job=node-exporter service=kps-prometheus-node-exporter namespace=monitoring "
    "pod=kps-prometheus-node-exporter-x7k2p container=node-exporter instance=10.0.0.5:9100"
)
API = "job=apiserver service=kubernetes namespace=default instance=10.0.0.2:6443"
ETCD = "job=kube-etcd service=kps-kube-etcd namespace=kube-system"
POD = "namespace=shop pod=cart-7c9d5b6f48-x2kqp"
CART = "pod/cart-7c9d5b6f48-x2kqp service/cart"


def own(part, pod):
    name = f"kube-prometheus-stack-{part}"
    return f"job={name} service={name} namespace=monitoring pod={pod} instance=10.1.0.7:9090"


# Rules, the labels that they fire with, what they are about, and its namespace.
STOCK = [
    ("KubePodCrashLooping", f"{STATE} {POD} container=app uid=1 reason=CrashLoopBackOff", CART, "shop"),
    ("KubePodNotReady", f"{POD} job=kube-state-metrics", CART, "shop"),
    ("KubeContainerWaiting", f"{POD} container=app", CART, "shop"),
    ("CPUThrottlingHigh", f"{POD} container=app", CART, "shop"),
    ("CPUThrottlingHigh", f"{KUBELET} {POD} container=app", CART, "shop"),
    ("KubeDeploymentGenerationMismatch KubeDeploymentReplicasMismatch KubeDeploymentRolloutStuck",
     f"{STATE} namespace=shop deployment=cart", "service/cart", "shop"),
    ("KubeStatefulSetReplicasMismatch KubeStatefulSetGenerationMismatch "
     "KubeStatefulSetUpdateNotRolledOut", f"{STATE} namespace=shop statefulset=db", "service/db", "shop"),
    ("KubeDaemonSetRolloutStuck KubeDaemonSetNotScheduled KubeDaemonSetMisScheduled",
     f"{STATE} namespace=logs daemonset=fluent-bit", "service/fluent-bit", "logs"),
    ("KubeJobFailed", f"{STATE} namespace=shop job_name=report-29012345 condition=true",
     "job/report-29012345 cronjob/report", "shop"),
    ("KubeJobNotCompleted", "namespace=shop job_name=migrate-2", "job/migrate-2", "shop"),
    ("KubeHpaReplicasMismatch KubeHpaMaxedOut", f"{STATE} namespace=shop horizontalpodautoscaler=cart",
     "horizontalpodautoscaler/cart service/cart", "shop"),
    ("KubePdbNotEnoughHealthyPods", f"{STATE} namespace=shop poddisruptionbudget=keep",
     "poddisruptionbudget/keep", "shop"),
    ("KubeQuotaAlmostFull KubeQuotaFullyUsed KubeQuotaExceeded",
     f"{STATE} job= instance= namespace=shop resourcequota=team resource=pods", "resourcequota/team", "shop"),
    ("KubePersistentVolumeFillingUp KubePersistentVolumeInodesFillingUp",
     f"{KUBELET} namespace=shop persistentvolumeclaim=data", "persistentvolumeclaim/data", "shop"),
    ("KubePersistentVolumeErrors", f"{STATE} persistentvolume=pv-1 phase=Failed", "persistentvolume/pv-1", None),
    ("KubeNodeNotReady KubeNodeUnreachable KubeNodePressure", f"{STATE} node=a1", "node/a1", None),
    ("KubeletTooManyPods KubeNodeReadinessFlapping", "node=a1", "node/a1", None),
    ("KubeletPlegDurationHigh KubeletPodStartUpLatencyHigh KubeNodeEviction",
     "node=a1 instance=10.0.0.5:10250", "node/a1", None),
    ("KubeletClientCertificateExpiration KubeletServerCertificateExpiration "
     "KubeletClientCertificateRenewalErrors KubeletServerCertificateRenewalErrors", KUBELET, "node/a1", None),
    ("KubeClientErrors", "job=kubelet namespace=kube-system instance=10.0.0.5:10250", "node/10.0.0.5", None),
    ("NodeFilesystemSpaceFillingUp NodeFilesystemAlmostOutOfSpace NodeFilesystemFilesFillingUp "
     "NodeFilesystemAlmostOutOfFiles NodeNetworkReceiveErrs NodeNetworkTransmitErrs "
     "NodeHighNumberConntrackEntriesUsed NodeTextFileCollectorScrapeError NodeClockSkewDetected "
     "NodeClockNotSynchronising NodeRAIDDegraded NodeRAIDDiskFailure NodeFileDescriptorLimit "
     "NodeCPUHighUsage NodeSystemSaturation NodeMemoryMajorPagesFaults NodeMemoryHighUtilization "
     "NodeDiskIOSaturation NodeBondingDegraded NodeNetworkInterfaceFlapping",
     f"{HOST} device=sda", "node/10.0.0.5", None),
    ("NodeSystemdServiceFailed NodeSystemdServiceCrashlooping", f"{HOST} name=kubelet.service",
     "node/10.0.0.5", None),
    ("NodeClockSkewDetected", f"{HOST} instance=[fd00::5]:9100", "node/fd00::5", None),
    ("NodeClockSkewDetected", f"{HOST} node=a1", "node/a1", None),
    ("KubeAPIErrorBudgetBurn KubeAPIDown KubeAPITerminatedRequests", "",
     "service/kube-system/kube-apiserver", "kube-system"),
    ("KubeClientCertificateExpiration KubeClientErrors", API, "service/kube-system/kube-apiserver", "kube-system"),
    ("KubeAggregatedAPIErrors KubeAggregatedAPIDown", "namespace=default name=v1beta1.metrics.k8s.io",
     "apiservice/v1beta1.metrics.k8s.io", None),
    ("KubeSchedulerDown", "", "service/kube-system/kube-scheduler", "kube-system"),
    ("TargetDown", "job=kube-scheduler service=kps-kube-scheduler namespace=kube-system",
     "service/kube-system/kube-scheduler", "kube-system"),
    ("KubeControllerManagerDown", "", "service/kube-system/kube-controller-manager", "kube-system"),
    ("KubeProxyDown", "", "service/kube-system/kube-proxy", "kube-system"),
    ("etcdMembersDown etcdInsufficientMembers etcdHighNumberOfLeaderChanges", ETCD,
     "service/kube-system/etcd", "kube-system"),
    ("etcdNoLeader etcdHighNumberOfFailedGRPCRequests etcdGRPCRequestsSlow etcdMemberCommunicationSlow "
     "etcdHighNumberOfFailedProposals etcdHighFsyncDurations etcdHighCommitDurations "
     "etcdDatabaseQuotaLowSpace etcdExcessiveDatabaseGrowth etcdDatabaseHighFragmentationRatio",
     f"{ETCD} pod=etcd-cp1 instance=10.0.0.2:2381", "service/kube-system/etcd", "kube-system"),
    ("TargetDown", "job=cart service=cart namespace=shop", "service/cart", "shop"),
    ("PrometheusBadConfig PrometheusSDRefreshFailure PrometheusKubernetesListWatchFailures "
     "PrometheusNotificationQueueRunningFull PrometheusErrorSendingAlertsToSomeAlertmanagers "
     "PrometheusErrorSendingAlertsToAnyAlertmanager PrometheusNotConnectedToAlertmanagers "
     "PrometheusTSDBReloadsFailing PrometheusTSDBCompactionsFailing PrometheusNotIngestingSamples "
     "PrometheusDuplicateTimestamps PrometheusOutOfOrderTimestamps PrometheusRemoteStorageFailures "
     "PrometheusRemoteWriteBehind PrometheusRemoteWriteDesiredShards PrometheusRuleFailures "
     "PrometheusMissingRuleEvaluations PrometheusTargetLimitHit PrometheusLabelLimitHit "
     "PrometheusScrapeBodySizeLimitHit PrometheusScrapeSampleLimitHit PrometheusTargetSyncFailure "
     "PrometheusHighQueryLoad ConfigReloaderSidecarErrors",
     own("prometheus", "prometheus-kps-0"), "pod/prometheus-kps-0 service/prometheus-kps", "monitoring"),
    ("AlertmanagerFailedReload AlertmanagerMembersInconsistent AlertmanagerFailedToSendAlerts",
     own("alertmanager", "alertmanager-kps-0"), "pod/alertmanager-kps-0 service/alertmanager-kps", "monitoring"),
    ("AlertmanagerClusterFailedToSendAlerts AlertmanagerConfigInconsistent AlertmanagerClusterDown "
     "AlertmanagerClusterCrashlooping", "namespace=monitoring service=kube-prometheus-stack-alertmanager",
     "service/kube-prometheus-stack-alertmanager", "monitoring"),
    ("PrometheusOperatorSyncFailed PrometheusOperatorNodeLookupErrors PrometheusOperatorRejectedResources",
     own("operator", "kube-prometheus-stack-operator-5d4b9c7f8-x2kqp"),
     "pod/kube-prometheus-stack-operator-5d4b9c7f8-x2kqp service/kube-prometheus-stack-operator", "monitoring"),
    # These sum away every name, and so are about a whole namespace or cluster.
    ("PrometheusOperatorListErrors PrometheusOperatorWatchErrors PrometheusOperatorReconcileErrors "
     "PrometheusOperatorStatusUpdateErrors PrometheusOperatorNotReady",
     "namespace=monitoring controller=prometheus", "", "monitoring"),
    ("KubeCPUOvercommit KubeMemoryOvercommit KubeCPUQuotaOvercommit KubeMemoryQuotaOvercommit "
     "KubeVersionMismatch KubeletDown KubeStateMetricsListErrors KubeStateMetricsWatchErrors "
     "KubeStateMetricsShardingMismatch KubeStateMetricsShardsMissing", "", "", None),
]  # fmt: skip

FLUX = "job=flux-system/flux namespace=flux-system pod=helm-controller-5d4b9c7f8-x2kqp instance=a:1"
OTHERS = [
    # An exporter is named only when it is itself in trouble.
    (f"{STATE} uid=1 alertname=KubePodCrashLooping",
     "pod/kps-kube-state-metrics-6d8f7b9c54-q7wzr service/kps-kube-state-metrics", "monitoring"),
    (f"{STATE} daemonset=node-exporter", "service/node-exporter", "monitoring"),
    ("alertname=TargetDown job=pg-exporter service=pg-exporter namespace=db", "service/pg-exporter", "db"),
    ("job=pg-exporter service=pg-exporter pod=pg-exporter-5d4b9c7f8-x2kqp instance=a:1 namespace=db", "", "db"),
    (f"{STATE} namespace=shop phase=Terminating", "", "shop"),
    (f"{STATE} exported_namespace=shop exported_pod=db-0", "pod/db-0 service/db", "shop"),
    (f"{STATE} namespace=shop cronjob=report", "cronjob/report", "shop"),
    ("pod=edge-5d4b9c7f8-x2kqp namespace=edge exported_service=cart exported_namespace=shop", "service/cart", "shop"),
    (f"{FLUX} kind=HelmRelease name=cart exported_namespace=shop", "helmrelease/cart", "shop"),
    (f"{STATE} customresource_kind=Kustomization name=apps exported_namespace=ops", "kustomization/apps", "ops"),
    ("job=cert-manager service=cert-manager name=tls namespace=certs exported_namespace=shop", "certificate/tls", "shop"),
    ("job=argocd-metrics name=cart namespace=argocd health_status=Degraded", "application/cart", "argocd"),
    ("kind=Mail-Queue name=orders namespace=shop", "mail-queue/orders", "shop"),
    ("kind=Deployment name=cart namespace=shop", "service/cart", "shop"),
    ("service=cart kind=server name=checkout namespace=shop", "service/cart", "shop"),
    ("k8s.pod.name=db-0 k8s.namespace.name=shop", "pod/db-0 service/db", "shop"),
]  # fmt: skip


def labelled(text):
    return {key: value for key, value in (pair.split("=") for pair in text.split()) if value}


@pytest.mark.parametrize(("rules", "labels", "about", "namespace"), STOCK)
def test_a_stock_rule_resolves_to_what_it_is_about(rules, labels, about, namespace):
    for rule in rules.split():
        sent = {"labels": labelled(f"alertname={rule} prometheus=monitoring/kps {labels}")}
        alert = only(alertmanager(sent))
        assert (rule, alert.about, alert.namespace) == (rule, about.split(), namespace)


@pytest.mark.parametrize(("labels", "about", "namespace"), OTHERS)
def test_the_same_conventions_serve_other_rules(labels, about, namespace):
    subject = subject_of(labelled(labels))
    assert (subject.about, subject.namespace) == (about.split(), namespace)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" https://wiki.example/cart#errors\n", "https://wiki.example/cart#errors"),
        ("javascript:alert(1)", None),
        ("wiki/cart", None),
        ("https://wiki.example/a|b> <!channel", None),
        ("https://wiki.example/" + "a" * 2000, None),
    ],
)
def test_the_rules_own_knowledge_is_kept_bounded_and_redacted(written, kept):
    notes = {"summary": "Errors", "description": "password=hunter2hunter2 " + "long " * 900}
    sent = {"labels": {"alertname": "Errors"}, "annotations": notes | {"runbook_url": written}}
    alert = only(alertmanager(sent))
    assert (alert.summary, alert.runbook_url, len(alert.description)) == ("Errors", kept, 2048)
    assert "hunter2" not in alert.description
