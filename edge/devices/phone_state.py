"""What an Android phone says of itself."""

import re
from typing import Any

from edge.devices.adb import Adb
from edge.devices.record import THERMAL_STATES, Conditions, DeviceFacts

CPU_SENSOR = 0


def properties(adb: Adb) -> dict[str, str]:
    listed = re.findall(r"^\[(.+?)\]: \[(.*)\]$", adb.shell(["getprop"]).output, re.MULTILINE)
    return {key: value for key, value in listed if value not in ("", "unknown")}


def facts(known: dict[str, str]) -> DeviceFacts:
    def joined(*keys: str) -> str:
        return " ".join(known[key] for key in keys if key in known)

    soc = joined("ro.soc.manufacturer", "ro.soc.model") if "ro.soc.model" in known else None
    return DeviceFacts(
        kind="android",
        model=joined("ro.product.manufacturer", "ro.product.model") or "Android device",
        soc=soc or known.get("ro.board.platform"),
        os=f"Android {joined('ro.build.version.release')}".strip(),
        emulated=known.get("ro.kernel.qemu") == "1" or known.get("ro.hardware") == "ranchu",
    )


def conditions(adb: Adb) -> Conditions:
    thermal, battery = (
        adb.shell(["dumpsys", name]).output for name in ("thermalservice", "battery")
    )
    found: dict[str, Any] = {}
    if status := re.search(r"Thermal Status: ([0-6])", thermal):
        found["thermal"] = THERMAL_STATES[int(status[1])]
    # The cached block before it is stale, and a sensor that is off reads zero or less.
    current = thermal.partition("Current temperatures from HAL:")[2]
    readings = re.findall(rf"Temperature{{mValue=(\d[\d.]*), mType={CPU_SENSOR},", current)
    found["cpu_celsius"] = max(map(float, readings), default=None) or None
    lines = dict(re.findall(r"^\s+([\w ]+): (-?\d+)$", battery, re.MULTILINE))
    if "temperature" in lines:
        found["battery_celsius"] = int(lines["temperature"]) / 10
    if "level" in lines and int(lines.get("scale", 0)):
        found["battery_percent"] = 100 * int(lines["level"]) / int(lines["scale"])
    if "status" in lines:
        found["charging"] = lines["status"] == "2"
    return Conditions(**found)


def fastest_cores(adb: Adb, count: int) -> tuple[int, ...] | None:
    """None where the phone hides their speeds, or allows no pinning."""
    listing = "grep -H . /sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq"
    speeds = re.findall(r"cpu(\d+)/cpufreq/\w+:(\d+)", adb.shell(["sh", "-c", listing]).output)
    ranked = sorted(((int(speed), int(core)) for core, speed in speeds), reverse=True)
    cores = tuple(sorted(core for _, core in ranked[:count]))
    return cores if cores and not adb.shell([*pinned_to(cores), "true"]).status else None


def pinned_to(cores: tuple[int, ...] | None) -> list[str]:
    return ["taskset", f"{sum(1 << core for core in cores):x}"] if cores else []
