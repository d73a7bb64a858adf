from vkscope.cli import main

main(prog_name="vkscope")
