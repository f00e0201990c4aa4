import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;

/** Turns a PEM bundle into a trust store, as Java reads no other kind. */
public class Trust {
    public static void main(String[] paths) throws Exception {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (FileInputStream bundle = new FileInputStream(paths[0]);
                FileOutputStream out = new FileOutputStream(paths[1])) {
            for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(bundle)) {
                store.setCertificateEntry("ca" + store.size(), certificate);
            }
            store.store(out, "changeit".toCharArray());
        }
    }
}
