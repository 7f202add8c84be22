add_test_program(desktop_tests 1 shardscope::desktop)
