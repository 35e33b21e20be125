"""What the lab suite and the tools share: a running lab, a proxy in front of it, and a terminal."""
