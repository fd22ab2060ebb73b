// A JVM's threads, temporary files, sockets, child processes, random numbers and idea of its user.
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.stream.IntStream;

public class Everyday {
    public static void main(String[] arguments) throws Exception {
        require(IntStream.range(0, 1000).parallel().sum() == 499500);
        require(Files.readString(Files.writeString(Files.createTempFile("a", "b"), "text")).equals("text"));
        require(Files.isWritable(Path.of(System.getProperty("user.home"))));
        require(new ProcessBuilder("true").start().waitFor() == 0);
        require(new SecureRandom().generateSeed(4).length == 4);
        try (var server = new ServerSocket(0); var client = new Socket(InetAddress.getLocalHost(), server.getLocalPort())) {
            client.getOutputStream().write(7);
            require(server.accept().getInputStream().read() == 7);
        }
        // Three times the memory limit in garbage: the heap must be collected, and not grown.
        for (int round = 0; round < 768; round++) {
            garbage = new byte[1 << 20];
        }
        System.out.println("ok");
    }

    static volatile byte[] garbage;

    static void require(boolean holds) {
        if (!holds) throw new AssertionError();
    }
}
