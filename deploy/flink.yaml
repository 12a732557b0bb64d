# The Flink cluster of the demo profile.
jobmanager.rpc.address: demo-flink
rest.address: demo-flink
rest.bind-address: 0.0.0.0
web.submit.enable: false
execution.checkpointing.dir: file:///demo/checkpoints

jobmanager.scheduler: adaptive
jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling: 0s
metrics.fetcher.update-interval: 1s
web.refresh-interval: 500ms

taskmanager.numberOfTaskSlots: 12
taskmanager.cpu.cores: 1
taskmanager.memory.task.heap.size: 384m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.managed.size: 64m
taskmanager.memory.network.min: 128m
taskmanager.memory.network.max: 128m
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
