# A Slurm job per run. One that times out or is pre-empted saves, and is requeued.
defaults:
  - submitit_slurm

name: sodlab
timeout_min: 240
max_num_timeout: 100
signal_delay_s: 120
nodes: ${oc.select:trainer.num_nodes,1}
# One task on each node, in which Lightning starts a process per GPU.
tasks_per_node: 1
gpus_per_node: ${trainer.devices}
cpus_per_task: ${times:8,${trainer.devices}}
mem_gb: ${times:32,${trainer.devices}}
stderr_to_stdout: true
