"""A standalone Spark master and two one-core workers on loopback, for tests and benchmarks."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import pyspark
from pyspark.sql import SparkSession

HOST = "127.0.0.1"
BIN = Path(pyspark.__file__).parent / "bin"
NICE = ["nice", "-n", "15"]
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # for jobs too short to repay the JIT


@contextmanager
def standalone(folder, memory="600m", java_options=QUICK_JVM, **settings):
    """Yields the master's URL. Whatever is submitted meanwhile finds its settings in `folder`."""
    defaults = {
        "spark.authenticate": "true",
        "spark.authenticate.secret": secrets.token_hex(),
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",  # the daemons' status pages have no such switch
        "spark.ui.killEnabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.driver.memory": memory,
        "spark.executor.memory": memory,
        "spark.driver.extraJavaOptions": java_options,
        "spark.executor.extraJavaOptions": java_options,
        "spark.cores.max": 2,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": folder / "warehouse",
        **settings,
    }
    (folder / "spark-defaults.conf").write_text("".join(f"{n} {v}\n" for n, v in defaults.items()))
    environment = {
        "SPARK_HOME": str(BIN.parent),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_LOCAL_HOSTNAME": HOST,
        "SPARK_DAEMON_MEMORY": "200m",
        "SPARK_DAEMON_JAVA_OPTS": QUICK_JVM,
        "PYSPARK_PYTHON": sys.executable,
    }
    with patch.dict(os.environ, environment), ExitStack() as running:

        def start(name, kind, *arguments):
            log = folder / f"{name}.log"
            command = [*NICE, BIN / "spark-class", f"org.apache.spark.deploy.{kind}"]
            command += ["--host", HOST, "--port", "0", "--webui-port", "0", *arguments]
            with log.open("w") as output:
                process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
            running.callback(_stop, process)
            return process, log

        url = _await(
            *start("master", "master.Master"), r"Starting Spark master at (spark://[\d.:]+)"
        )
        size = ["--cores", "1", "--memory", memory]
        workers = [
            start(name, "worker.Worker", *size, "--work-dir", folder / name, url)
            for name in ("first", "second")
        ]
        for worker in workers:
            _await(*worker, "(Successfully registered)")
        yield url


@contextmanager
def session(url):
    """A driver in this process, whose JVM ends with the block."""
    spark = SparkSession.builder.master(url).appName("quadwalk").getOrCreate()
    gateway = pyspark.SparkContext._gateway
    try:
        for thread in psutil.Process(gateway.proc.pid).threads():
            with suppress(OSError):  # on Linux each thread has its own priority
                os.setpriority(os.PRIO_PROCESS, thread.id, 15)
        spark.sparkContext.setLogLevel("OFF")
        yield spark
    finally:
        spark.stop()
        gateway.shutdown()
        _stop(gateway.proc)
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None


def _await(process, log, pattern):
    deadline = time.monotonic() + 180
    while not (found := re.search(pattern, log.read_text())):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"Spark did not start:\n{log.read_text()[-3000:]}")
        time.sleep(0.1)
    return found[1]


def _stop(process):
    """End a process of ours and its descendants: a worker's executors, and their Pythons."""
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.kill()
    process.wait()
