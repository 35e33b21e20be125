environment = "prod"

servers = {
  api    = { size = "m5.large", disks = [{ device = "/dev/sdf", size = 30 }] }
  worker = {}
}
