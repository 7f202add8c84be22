add_test_program(desktop_tests shardscope::desktop)
